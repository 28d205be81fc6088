"""Reviewed frames as DATA, so that this season's review trains the next season's model."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from PIL import Image

from t3a.base.atomic import replacing_folder
from t3a.base.errors import FrameError, InputError
from t3a.base.progress import Progress, silent
from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import FrameRecord
from t3a.media.clips import Clip
from t3a.outputs.file_writer import writing_table
from t3a.outputs.safe_paths import check_folder, copy, safe_name
from t3a.outputs.sightings import camera_names
from t3a.store import Results, pictures, summaries
from t3a.store.originals import original_of
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

LABELS = "labels.csv"
HEADER = ("file", "label", "domain", "time", "sequence")


def write_reviewed(results: Results, folder: Path, *, camera: str | None = None, progress: Progress = silent) -> int:
    """Write `camera/label/image` folders and their `labels.csv`, and count the images.

    They are copies, because a path on a card would name another picture next month.
    """
    check_folder(folder, results)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and its labels may be out of date. Choose a new folder.")
    total = summaries.count_reviewed(results, camera)
    if not total:
        raise InputError("no frame has been reviewed yet. Relabel or confirm some with `t3a serve` or `t3a correct`.")
    counts: Counter[str] = Counter()
    with replacing_folder(folder) as draft, writing_table(draft / LABELS, HEADER, bom=True) as add:
        for name in camera_names(results, camera):
            visits = CameraVisits(results, name)
            kept = (frame for frame in _reviewed(results, name) if pictures.has(results, frame.id))
            shown = {(visit.id, frame.label) for frame in kept if (visit := visits.of(frame))}
            for _, frames in groupby(_reviewed(results, name), key=lambda frame: frame.file or frame.id):
                for frame, path, kind in _pictures(results, list(frames), draft):
                    sequence = visit.id if (visit := visits.of(frame)) else None
                    if kind != "whole" and (sequence, frame.label) in shown:  # thumbnails would outnumber that picture
                        path.unlink(missing_ok=True)
                        kind = "spare"
                    counts[kind] += 1
                    progress("copying", counts.total(), total)
                    if kind in ("whole", "thumbnail"):
                        time = frame.time.isoformat() if frame.time and frame.time_source in CAPTURE_TIMES else None
                        add((path.relative_to(draft).as_posix(), frame.label, name, time, sequence))
    if counts["spare"]:
        logger.info("Left out %s frames without a full picture, whose visits have one", f"{counts['spare']:,}")
    if counts["thumbnail"]:
        logger.warning(
            "%s frames are only the store's small thumbnails, since their files are gone or they came from a stream, "
            "of which `t3a watch` keeps each visit's best frame alone. For full pictures of files, "
            "mount the cards or use `t3a run` on their new folder, and write the data again.",
            f"{counts['thumbnail']:,}",
        )
    if counts["lost"]:
        logger.warning("Left out %s frames of which no picture remains", f"{counts['lost']:,}")
    return counts["whole"] + counts["thumbnail"]


def _reviewed(results: Results, camera: str) -> Iterator[FrameRecord]:
    return (frame for frame in results.frames(camera) if frame.taught_label)


def _pictures(results: Results, frames: Sequence[FrameRecord], folder: Path) -> Iterator[tuple[FrameRecord, Path, str]]:
    """Write one file's frames. Yields each with its path, and whether it is "whole", a "thumbnail" or "lost"."""
    original, file = original_of(frames[0]), frames[0].file
    still = original if file and not file.video else None
    paths = {}
    for frame in frames:
        name = frame.id + (still.suffix.lower() if still else ".jpg")
        paths[frame.number] = folder / safe_name(frame.camera) / safe_name(frame.label or "") / name
        paths[frame.number].parent.mkdir(parents=True, exist_ok=True)
    if still:
        copy(still, paths[None])
    elif original:
        _extract(original, paths)
    for frame in frames:
        path, kind = paths[frame.number], "whole"
        if not path.exists():
            kept = pictures.find(results, frame.id)
            jpeg = kept.jpeg if kept else results.thumbnail(frame.id)
            kind = "whole" if kept else "thumbnail" if jpeg else "lost"
            if jpeg:
                path.write_bytes(jpeg)
        yield frame, path, kind


def _extract(clip: Path, paths: dict[int | None, Path]) -> None:
    waiting = dict(paths)
    with suppress(FrameError):  # a partial clip breaks off again
        for number, _, pixels in Clip(clip, 1, only={number or 0 for number in paths}):
            if path := waiting.pop(number, None):
                Image.fromarray(pixels).save(path, quality=95)
            if not waiting:
                return
