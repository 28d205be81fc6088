"""What digiKam, ExifTool, Lightroom and camtrapR note in a file, or beside it: keywords, and a capture time."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from PIL import IptcImagePlugin

from t3a.base.names import bare, tidy
from t3a.base.times import camera_time
from t3a.media.decode import open_header

ENDS = 256 << 10  # bytes at either end of a file in which XMP is looked for
TREES = {"hierarchicalSubject": "|", "TagsList": "/", "LastKeywordXMP": "/"}  # with what separates their levels
IPTC_KEYWORDS, IPTC_CHARSET = (2, 25), (1, 90)


def keywords(path: Path) -> list[list[str]]:
    """Return each keyword's levels, the outermost first: ["Species", "bobcat"]. Damage gives none."""
    noted = _xmp(path)
    trees = [text.split(mark) for name, mark in TREES.items() for text in noted.get(name, ())]
    trees += [text.split("|") for text in noted.get("subject") or ([] if trees else _iptc(path))]
    trees = [[tidy(level) for level in tree] for tree in trees if tree[-1].strip()]
    branches = {level for tree in trees for level in tree[:-1]}
    leaves = {tree[-1] for tree in trees if len(tree) > 1}  # which the plain keywords repeat
    return [tree for tree in trees if tree[-1] not in branches and (len(tree) > 1 or tree[0] not in leaves)]


def species_keywords(path: Path, branch: str = "species", *, plain: bool = True) -> list[str]:
    """Return the keywords beneath `branch`: "bobcat" for Species|Felidae|bobcat.

    Without any, and with `plain`, return those that are in no branch. They may name anything, such as the weather.
    """
    trees = keywords(path)
    found = [tree[-1] for tree in trees if bare(branch) in map(bare, tree[:-1])]
    return list(dict.fromkeys(found or [tree[0] for tree in trees if plain and len(tree) == 1]))


def xmp_time(path: Path, start: bytes = b"") -> datetime | None:
    """Given the file's first bytes as `start`, nothing is opened."""
    noted = _properties(start) if start else _xmp(path)
    texts = (text for name in ("DateTimeOriginal", "DateCreated", "CreateDate") for text in noted.get(name, ()))
    return next(filter(None, map(camera_time, texts)), None)


def _xmp(path: Path) -> dict[str, list[str]]:
    """A sidecar holds the later edits."""
    for place in (*(path.with_name(name + end) for name in (path.name, path.stem) for end in (".xmp", ".XMP")), path):
        with suppress(OSError), place.open("rb") as file:
            noted = _properties(file.read(ENDS))
            if not noted and (size := file.seek(0, 2)) > ENDS:
                file.seek(size - ENDS)
                noted = _properties(file.read(ENDS))
            if noted:
                return noted
    return {}


def _properties(content: bytes) -> dict[str, list[str]]:
    """Return the texts of each property, by its name without a namespace. It may be an element or an attribute."""
    noted: dict[str, list[str]] = {}
    _, opening, rest = content.partition(b"<rdf:RDF")
    inside, closing, _ = rest.partition(b"</rdf:RDF>")
    with suppress(ElementTree.ParseError):
        for description in ElementTree.fromstring(opening + inside + closing):
            noted |= {name.rpartition("}")[2]: [text] for name, text in description.items()}
            noted |= {one.tag.rpartition("}")[2]: list(filter(str.strip, one.itertext())) for one in description}
    return noted


def _iptc(path: Path) -> list[str]:
    try:
        with path.open("rb") as file, open_header(file) as image:
            fields = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    except Exception:  # Pillow raises many types on damaged data; whoever decodes the picture reports it
        return []
    words, encoding = fields.get(IPTC_KEYWORDS) or [], "utf-8" if fields.get(IPTC_CHARSET) == b"\x1b%G" else "cp1252"
    return [word.decode(encoding, "replace") for word in ([words] if isinstance(words, bytes) else words) if word]
