"""A table as Markdown, CSV and LaTeX. Names come from users, so each format escapes them."""

import csv
import io
import re
from dataclasses import dataclass

from t3a.base.tables import as_text

LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "≤": r"$\leq$", "[": "{[}", "]": "{]}"},
}


@dataclass(frozen=True)
class Cell:
    text: str
    numbers: tuple[float | None, ...] = ()  # what the CSV holds in its place; none for text
    bold: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[tuple[str, ...]]  # each one's heading, then those of its further numbers in the CSV
    rows: list[list[Cell]]
    note: str

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"([\\|<>\[\]`*]|(?<!\w)_|_(?!\w))", r"\\\1", text)

        lines = [
            [escaped(names[0]) for names in self.columns],
            ["---:" if one.numbers else "---" for one in self.rows[0]],
        ]
        lines += [[f"**{escaped(one.text)}**" if one.bold else escaped(one.text) for one in row] for row in self.rows]
        body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"### {escaped(self.title)}\n\n{body}\n{escaped(self.note)}\n"

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(as_text(name) for names in self.columns for name in names)
        for row in self.rows:
            cells = ([_number(value) for value in one.numbers] or [as_text(one.text)] for one in row)
            writer.writerow(part for parts in cells for part in parts)
        return text.getvalue()

    def latex(self) -> str:
        def escaped(text: str) -> str:
            return text.translate(str.maketrans(LATEX))

        def line(cells: list[Cell]) -> str:
            return (
                " & ".join(rf"\textbf{{{escaped(one.text)}}}" if one.bold else escaped(one.text) for one in cells)
                + r" \\"
            )

        lines = [
            r"% Needs \usepackage{booktabs}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escaped(self.title)}. {escaped(self.note)}}}",
            rf"\begin{{tabular}}{{{''.join('r' if one.numbers else 'l' for one in self.rows[0])}}}",
            r"\toprule",
            line([Cell(names[0]) for names in self.columns]),
            r"\midrule",
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}"
