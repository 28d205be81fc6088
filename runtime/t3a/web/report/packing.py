"""Turns tallies and selections into the JSON that the page's script reads, within a number of bytes."""

import base64
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeVar

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from t3a.base.times import CAPTURE_TIMES
from t3a.store import FrameRecord, Results, revisions, summaries
from t3a.web.report.selection import Gallery, Selection
from t3a.web.report.tally import Tally

MAX_ERRORS = 1000  # rows to a camera

Labels = Mapping[str, int]  # each label's place in the page's list of them
Item = TypeVar("Item")


def as_json(value: object) -> Markup:
    """Return ASCII JSON, with nothing in it that could end a script element."""
    return htmlsafe_json_dumps(value, separators=(",", ":"))


def pack_tally(tally: Tally, labels: Labels) -> dict[str, object]:
    camera = tally.camera
    return {
        "name": camera.name,
        "adjuster": camera.adjuster,
        "frozen": camera.frozen,
        "frames": tally.frames,
        "days": round(tally.days, 3),
        "removed": max(camera.seen - tally.frames, 0),
        "changed": tally.changed,
        "reviewed": tally.reviewed,
        "errors": tally.errors,
        "undated": [tally.undated["file"], tally.undated.total() - tally.undated["file"]],
        "zones": sorted(tally.zones),
        "first": tally.first and tally.first.isoformat(),
        "last": tally.last and tally.last.isoformat(),
        "accuracy": tally.accuracy and tally.accuracy.as_json(),
        "faults": [fault.as_json() for fault in tally.faults],
        "classes": [
            [labels[label], counts.frames, counts.sightings, _pairs(counts.days), _pairs(counts.hours), counts.deployed]
            for label, counts in tally.classes.items()
        ],
    }


def pack_galleries(results: Results, camera: str, selection: Selection, labels: Labels, budget: int) -> Markup:
    """Let the galleries and the list of errors take turns until `budget` bytes are spent. A picture is stored once."""
    frames: list[dict[str, object]] = []
    errors: list[tuple[str, str, str]] = []
    places: dict[int, int] = {}

    def packed() -> Markup:
        return as_json(
            {
                "classes": [[labels[label], *_gallery(one)] for label, one in selection.classes.items()],
                "supports": [[labels[label], *_gallery(one)] for label, one in selection.supports.items()],
                "first": _gallery(selection.first),
                "changed": _gallery(selection.changed),
                "unsure": _gallery(selection.unsure),
                "reviewed": _gallery(selection.reviewed),
                "supportsError": selection.supports_error,
                "errors": errors,
                "frames": frames,
            }
        )

    budget -= len(packed())
    by_class = _in_turn(map(_wishes, selection.classes.values()))
    turns: list[Iterator[tuple[Gallery | None, Any]]] = [  # a gallery and a seq, or None and a row of errors
        by_class,
        ((None, row) for row in summaries.faulty_files(results, camera, MAX_ERRORS)),
        _wishes(selection.first),
        _wishes(selection.unsure),
        _wishes(selection.changed),
        by_class,
        _wishes(selection.reviewed),
        by_class,
        _in_turn(map(_wishes, selection.supports.values())),
    ]
    for gallery, wish in _in_turn(turns):
        if gallery is None:
            if (cost := len(as_json(wish)) + 1) <= budget:
                budget -= cost
                errors.append(wish)
            continue
        entry = None
        cost = len(f"{len(frames)},")
        if wish not in places:
            frame = results.frame_at(camera, wish)
            assert frame is not None
            entry = _frame(frame, results.thumbnail(frame.id) or b"", labels)
            if revision := revisions.of_frame(results, frame.id):
                entry["revision"] = revision
            cost += len(as_json(entry)) + 1
        if cost > budget:
            break
        budget -= cost
        if entry is not None:
            places[wish] = len(frames)
            frames.append(entry)
        gallery.shown.append(places[wish])
    return packed()


def _wishes(gallery: Gallery) -> Iterator[tuple[Gallery, int]]:
    return ((gallery, seq) for seq in gallery.ranked())


def _in_turn(lanes: Iterable[Iterator[Item]]) -> Iterator[Item]:
    waiting = deque(lanes)
    while waiting:
        lane = waiting.popleft()
        for item in lane:
            yield item
            waiting.append(lane)
            break


def _gallery(gallery: Gallery) -> list[object]:
    return [gallery.total, gallery.people, gallery.dropped, gallery.shown]


def _pairs(counts: Counter[int]) -> list[int]:
    return list(chain.from_iterable(sorted(counts.items())))


def _frame(frame: FrameRecord, thumbnail: bytes, labels: Labels) -> dict[str, object]:
    assert frame.model_label and frame.source_label
    time = frame.time if frame.time_source in CAPTURE_TIMES else None
    return {
        "id": frame.id,
        "seq": frame.seq,
        "file": frame.file.path if frame.file else "",
        "number": frame.number,
        "time": time and time.isoformat(" ", "seconds"),
        "model": [labels[frame.model_label], round(frame.model_confidence or 0, 3)],
        "plain": [labels[frame.source_label], round(frame.source_confidence or 0, 3)],
        "others": [[labels[label], round(probability, 3)] for label, probability in frame.top[1:3]],
        "correction": frame.correction,
        "jpeg": base64.b64encode(thumbnail).decode(),
    }
