"""Turns tallies and selections into the JSON that the page's script reads."""

import base64
from collections import Counter
from collections.abc import Mapping
from itertools import chain, zip_longest

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from t3a.base.times import CAPTURE_TIMES
from t3a.store import Results, summaries
from t3a.web.report.selection import Gallery, Selection
from t3a.web.report.tally import Tally

MAX_ERRORS = 1000  # rows to a camera

Labels = Mapping[str, int]  # each label's place in the page's list of them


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


def pack_galleries(results: Results, camera: str, selection: Selection, labels: Labels, room: int) -> Markup:
    """The galleries take turns until the camera has `room` pictures. A picture is stored once."""
    lists = {"changed": selection.changed, "unsure": selection.unsure, "reviewed": selection.reviewed}
    galleries = [*selection.classes.values(), *lists.values(), *selection.supports.values()]
    wanted = dict.fromkeys(chain.from_iterable(zip_longest(*(one.ranked() for one in galleries))))
    places = {seq: place for place, seq in enumerate([seq for seq in wanted if seq is not None][:room])}

    def packed(one: Gallery) -> list[object]:
        return [one.total, one.people, one.dropped, [places[seq] for seq in one.ranked() if seq in places]]

    return as_json(
        {
            "classes": [[labels[label], *packed(one)] for label, one in selection.classes.items()],
            "supports": [[labels[label], *packed(one)] for label, one in selection.supports.items()],
            **{name: packed(one) for name, one in lists.items()},
            "supportsError": selection.supports_error,
            "errors": summaries.faulty_files(results, camera, min(room, MAX_ERRORS)),
            "frames": [_frame(results, camera, seq) for seq in places],
        }
    )


def _pairs(counts: Counter[int]) -> list[int]:
    return list(chain.from_iterable(sorted(counts.items())))


def _frame(results: Results, camera: str, seq: int) -> dict[str, object]:
    frame = results.frame_at(camera, seq)
    assert frame is not None
    time = frame.time if frame.time_source in CAPTURE_TIMES else None
    return {
        "id": frame.id,
        "seq": frame.seq,
        "file": frame.file.path if frame.file else "",
        "time": time and time.isoformat(" ", "seconds"),
        "label": frame.label,
        "confidence": round(frame.confidence or 0, 3),
        "plain": frame.source_label,
        "reviewed": bool(frame.correction),
        "jpeg": base64.b64encode(results.thumbnail(frame.id) or b"").decode(),
    }
