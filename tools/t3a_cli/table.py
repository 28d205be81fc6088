"""Aligned plain text, which is never wrapped or read as markup."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[str]], *, right: Sequence[int] = ()) -> str:
    """`right` lists the columns to align to the right. A row may be shorter than the others."""
    from rich.cells import cell_len

    widths = [max(cell_len(row[at]) for row in rows if at < len(row)) for at in range(max(map(len, rows)))]
    lines = []
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False))
        cells = (gap + row[at] if at in right else row[at] + gap for at, gap in enumerate(gaps))
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
