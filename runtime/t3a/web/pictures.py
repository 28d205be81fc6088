"""A frame's picture and its clip. A file is served only if the store names it, and it is still that file."""

import io
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Response
from fastapi.responses import FileResponse
from PIL import Image

from t3a.base.atomic import replacing
from t3a.base.cores import usable_cores
from t3a.base.errors import FrameError
from t3a.base.times import seconds_from
from t3a.domain.records import FrameRecord
from t3a.media import playback
from t3a.media.clips import USUAL_RATE
from t3a.media.decode import decode, file_content, open_header
from t3a.store import Results, pictures, visits
from t3a.store.originals import original_of
from t3a.web.folder import WITHHELD, Folder, NotFoundError, frame_of

SHOWN_AS_IT_IS = {"JPEG": "image/jpeg", "MPO": "image/jpeg", "PNG": "image/png", "WEBP": "image/webp"}
KEPT = {"Cache-Control": "private, max-age=600"}  # so that the page can load the next visit ahead
CONVERTED_BYTES = 512 << 20
QUALITY = 90
LONGEST_SIDE = 16_000  # that browsers decode


class Pictures:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._decoders = threading.Semaphore(usable_cores())
        self._converting = threading.Lock()
        self._converted: tempfile.TemporaryDirectory[str] | None = None

    def close(self) -> None:
        if self._converted:
            self._converted.cleanup()

    def best(self, id: str, width: int | None) -> Response:
        with self._folder.reading() as results:
            frame = self._permitted(results, id)
            width = min(width or 0, LONGEST_SIDE)
            seconds, kept = _seconds(results, frame), pictures.find(results, id)
        with suppress(OSError, FrameError), self._decoders:  # the card may be pulled at any time
            if original := original_of(frame):
                content, kind = _picture(original, frame.number, seconds, width)
                return Response(content, media_type=kind, headers={**KEPT, "T3A-Picture": "original"})
        if kept:
            with self._decoders:
                content = _encoded(decode(kept.jpeg, (1, width)).image, width) if width else kept.jpeg
            return Response(content, media_type="image/jpeg", headers={**KEPT, "T3A-Picture": "kept"})
        response = self.thumbnail(id)
        del response.headers["Cache-Control"]  # the card may be back in a moment
        return response

    def thumbnail(self, id: str) -> Response:
        with self._folder.reading() as results:
            if not (content := results.thumbnail(self._permitted(results, id).id)):
                raise NotFoundError(f"the store no longer has a picture of frame {id}")
        return Response(content, media_type="image/jpeg", headers={**KEPT, "T3A-Picture": "thumbnail"})

    def clip(self, id: str) -> Response:
        with self._folder.reading() as results:
            frame = self._permitted(results, id)
        if not (frame.file and frame.file.video and (original := original_of(frame))):
            raise NotFoundError(f"frame {id} is not from a clip, or the clip is no longer where it was read")
        if kind := playback.browser_type(original):
            return FileResponse(original, media_type=kind, headers=KEPT)
        with self._converting:
            self._converted = self._converted or tempfile.TemporaryDirectory(prefix="t3a-", ignore_cleanup_errors=True)
            path = Path(self._converted.name, f"{frame.file.id}.mp4")
            if not path.exists():
                _make_room(path.parent)
                with replacing(path) as draft:
                    playback.convert(original, draft)
        return FileResponse(path, media_type="video/mp4", headers=KEPT)

    def sources(self, results: Results, frames: Sequence[FrameRecord], hidden: bool) -> list[dict[str, Any]]:
        """Say what `best` and `clip` will have for each frame."""
        of_file = {frame.file: frame for frame in frames}
        there = cache(lambda file: not hidden and original_of(of_file[file]) is not None)
        return [
            {
                "picture": "hidden" if hidden else "original" if there(frame.file) else _stored(results, frame),
                "clip": there(frame.file) and frame.number is not None,
                "seconds": _seconds(results, frame),
            }
            for frame in frames
        ]

    def _permitted(self, results: Results, id: str) -> FrameRecord:
        frame = frame_of(results, id)
        if frame.status != "ok":
            raise NotFoundError(f"{id} is the row of a file that could not be read, so it has no picture")
        if not self._folder.people and (visit := visits.around(results, frame)) and self._folder.hides(results, visit):
            raise HTTPException(403, WITHHELD)
        return frame


def _stored(results: Results, frame: FrameRecord) -> str:
    if pictures.has(results, frame.id):
        return "kept"
    return "thumbnail" if results.thumbnail(frame.id) else "none"


def _seconds(results: Results, frame: FrameRecord) -> float | None:
    """From the start of its clip."""
    if not frame.file or frame.number is None:
        return None
    if (first := results.frame(frame.file.frame_id(0))) and first.time and frame.time:
        return seconds_from(first.time, frame.time)
    return frame.number / (frame.file.frame_rate or USUAL_RATE)


def _picture(path: Path, number: int | None, seconds: float | None, width: int) -> tuple[bytes, str]:
    if number is not None:
        image = Image.fromarray(playback.frame_at(path, number, seconds or 0.0))
    else:
        with file_content(path) as content:
            if not width and (kind := SHOWN_AS_IT_IS.get(open_header(io.BytesIO(content)).format or "")):
                return content, kind
            image = decode(content, (1, width) if width else None).image
    return _encoded(image, width), "image/jpeg"


def _encoded(image: Image.Image, width: int) -> bytes:
    image.thumbnail((width or LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BILINEAR)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=QUALITY)
    return file.getvalue()


def _make_room(folder: Path) -> None:
    total = 0
    for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
        if (total := total + path.stat().st_size) > CONVERTED_BYTES:
            with suppress(OSError):  # on Windows, while it is being played
                path.unlink()
