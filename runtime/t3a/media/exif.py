"""When a still was taken, by its camera's clock."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from t3a.base.times import camera_time
from t3a.media.decode import open_header

Tag = ExifTags.Base
# How a maker note starts, where its time lies, and that time's fields. ExifTool has a HyperFire 2's day before its
# month, but real files whose EXIF also holds the date have the month first.
RECONYX = (
    (b"\x01\xf1", 22, "6H", "SMHmdy"),  # HyperFire
    (b"RECONYXH2\0", 62, "6H", "SMHmdy"),
    (b"RECONYXUF\0", 59, "5BH", "SMHdmy"),  # UltraFire
)


def exif_time(path: Path, start: bytes = b"") -> datetime | None:
    """Read the time from a header. Given a JPEG's first bytes as `start`, the file is not opened. Damage gives None."""
    try:
        if start.startswith(b"\xff\xd8"):
            if (at := start.find(b"Exif\0\0")) < 0:
                return None
            exif = Image.Exif()
            exif.load(start[at:])
            return _time(exif)
        with path.open("rb") as file, open_header(file) as image:
            if image.format == "PNG" and "exif" not in image.info:  # looking further would decode the picture
                return None
            return _time(image.getexif())
    except Exception:  # Pillow raises many types on damaged data; whoever decodes the picture reports it
        return None


def _time(exif: Image.Exif) -> datetime | None:
    tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    return (
        _tagged(tags, Tag.DateTimeOriginal, Tag.SubsecTimeOriginal)
        or _tagged(tags, Tag.DateTimeDigitized, Tag.SubsecTimeDigitized)
        or _reconyx(tags.get(Tag.MakerNote))
        or _tagged(tags, Tag.DateTime, Tag.SubsecTime)  # the last change, which an editor rewrites
    )


def _tagged(tags: Mapping[int, object], whole: int, part: int) -> datetime | None:
    text = tags.get(whole, "")
    moment = camera_time(text.decode("latin-1") if isinstance(text, bytes) else str(text))
    digits = str(tags.get(part, "")).strip("\0 ")[:6]
    return moment and moment.replace(microsecond=int(digits.ljust(6, "0")) if digits.isdecimal() else 0)


def _reconyx(note: object) -> datetime | None:
    for mark, offset, layout, fields in RECONYX:
        if isinstance(note, bytes) and note.startswith(mark):
            for byte_order in "<>":  # some write the time big-endian, and all else little-endian
                with suppress(struct.error):
                    values = dict(zip(fields, struct.unpack_from(byte_order + layout, note, offset), strict=True))
                    if 1990 <= values["y"] < 2100:
                        return camera_time("{y}-{m}-{d} {H}:{M:02}:{S:02}".format_map(values))
    return None
