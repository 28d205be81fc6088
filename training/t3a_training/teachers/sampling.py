"""The pictures that a teacher sees: a bounded sample, spread over the cameras, their visits and the season."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple, TypeVar

from PIL import Image

from t3a.base.atomic import replacing
from t3a.base.errors import FrameError
from t3a.base.progress import Progress
from t3a.base.times import CAPTURE_TIMES, paused, seconds_of
from t3a.data.detections import FileDetections
from t3a.data.samples import Sample
from t3a.media.box import Detection
from t3a.media.clips import Clip
from t3a.sources.cards.files import CardFile
from t3a.sources.cards.scan import Source

log = logging.getLogger(__name__)
Item = TypeVar("Item")

CLIP_SECONDS = 3  # at the start of a clip, from each of which a frame may be taken


class Chosen(NamedTuple):
    sample: Sample  # without a label. Its sequence is its visit.
    told: tuple[Detection, ...] | None  # by another tool


def choose(
    source: Source, told: Mapping[str, FileDetections], most: int, stills: Path, progress: Progress
) -> list[Chosen]:
    """Cameras take turns, and every visit gives one picture before any gives a second. Clips' frames go to `stills`.

    Where another tool has named species, each of them takes its turn too, so that the rare ones are taught.
    """
    queues: dict[tuple[str, str], list[tuple[CardFile, str, int]]] = {}
    for camera, files in source.survey(progress):
        visits = _visits([file for file in files if not file.error])
        spread = (
            [(file, camera, number) for file in _spread(visits[number])] for number in _spread(range(len(visits)))
        )
        for one in _in_turn(spread):
            queues.setdefault((camera, _named(told.get(one[0].name))), []).append(one)
    chosen = []
    for file, camera, visit in islice(_in_turn(queues.values()), most):
        path, found = source.root / file.name, told.get(file.name)
        time = file.time.replace(tzinfo=None) if file.time and file.time_source in CAPTURE_TIMES else None
        frames = _frames(path, found, stills) if file.video else [(path, found.frames[None] if found else None)]
        chosen += [Chosen(Sample(still, "", camera, time, f"{camera} {visit}"), boxes) for still, boxes in frames]
        progress("choosing pictures", min(len(chosen), most), min(most, source.count * CLIP_SECONDS))
        if len(chosen) >= most:
            break
    return sorted(chosen[:most], key=lambda one: one.sample.path)


def _visits(files: Sequence[CardFile]) -> list[list[CardFile]]:
    """A file without a capture time is a visit of its own."""
    visits: list[list[CardFile]] = []
    last = None
    for file in files:
        now = seconds_of(file.time) if file.time and file.time_source in CAPTURE_TIMES else None
        if now is None or last is None or paused(last, now):
            visits.append([])
        visits[-1].append(file)
        last = now
    return visits


def _spread(items: Sequence[Item]) -> list[Item]:
    """In an order whose every beginning is spread evenly over them: the middle, the quarters, the eighths."""
    return [items[at] for at in sorted(range(len(items)), key=lambda at: f"{at ^ len(items) // 2:032b}"[::-1])]


def _in_turn(queues: Iterable[Sequence[Item]]) -> Iterator[Item]:
    return (one for one in chain.from_iterable(zip_longest(*queues)) if one is not None)


def _named(found: FileDetections | None) -> str:
    boxes = chain.from_iterable(found.frames.values()) if found else ()
    return next((one.species[0].name if one.species else one.role for one in boxes), "")


def _frames(clip: Path, found: FileDetections | None, stills: Path) -> list[tuple[Path, tuple[Detection, ...] | None]]:
    boxes, frames = found.of_clip(1.0) if found else {}, []
    best = sorted(boxes, key=lambda number: -sum(one.score for one in boxes[number]))[:CLIP_SECONDS]
    stills.mkdir(parents=True, exist_ok=True)
    try:
        for number, _, pixels in islice(Clip(clip, 1.0, only=best), CLIP_SECONDS):
            name = hashlib.sha256(bytes(clip) + pixels[::16, ::16].tobytes()).hexdigest()[:16]
            if not (path := stills / f"{name}-{number}.jpg").exists():
                with replacing(path) as draft:
                    Image.fromarray(pixels).save(draft, "JPEG", quality=92)
            frames.append((path, boxes.get(number)))
    except (FrameError, OSError) as error:
        log.warning("skipped %s: %s", clip, error)
    return frames
