"""When a still was taken, by its camera's clock."""

from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from t3a.errors import InputError
from t3a.media.decode import FORMATS
from t3a.text.times import parse_time

Tag = ExifTags.Base
# The time of capture, then of digitising, then of the last change, each with its sub-seconds.
TIMES = (
    (Tag.DateTimeOriginal, Tag.SubsecTimeOriginal),
    (Tag.DateTimeDigitized, Tag.SubsecTimeDigitized),
    (Tag.DateTime, Tag.SubsecTime),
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
        with Image.open(path, formats=FORMATS) as image:
            if image.format == "PNG" and "exif" not in image.info:  # looking further would decode the picture
                return None
            return _time(image.getexif())
    except Exception:  # Pillow raises many types on damaged data; whoever decodes the picture reports it
        return None


def _time(exif: Image.Exif) -> datetime | None:
    inner = exif.get_ifd(ExifTags.IFD.Exif)
    for whole, part in TIMES:
        if text := inner.get(whole) or exif.get(whole):
            try:
                moment = parse_time(str(text).strip("\0 "))
            except InputError:
                continue
            digits = str(inner.get(part) or exif.get(part, "")).strip("\0 ")[:6]
            return moment.replace(microsecond=int(digits.ljust(6, "0")) if digits.isdecimal() else 0, tzinfo=None)
    return None
