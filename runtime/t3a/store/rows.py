"""Between the rows of frames, files and reviews, and their records."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from t3a.base.times import shifted
from t3a.domain.records import FileRecord, FirstAnswer, FrameRecord, ModelRecord, Review, Subject
from t3a.media.box import Box, Species

CAMERA = "name, model, adjuster, max_supports, frozen, next_seq, seen, changed, drift, supports, settings"
ANSWER = "label, confidence, source_label, source_confidence, uncertain, top, empty_probability, box, subjects"
FILE = """path, fingerprint, import, files.time, files.time_source, status, error, video, frame_rate, files.id, digest,
    stamp"""
REVIEW = "reviews.revision, reviews.time, by, visit, reviews.frame, whole, reviews.animals, details, source, undoes"
PARTS = (
    "frames.id, name, seq, frames.model, frames.time, frames.time_source, number, shift, weight, joined, root",
    f"frames.{ANSWER}",
    "first_model, first_label, first_confidence, first_source_label",
    "corrections.revision, corrections.label, corrections.animals, alone",
    REVIEW,
    FILE,
)
FRAMES = f"""
    SELECT {", ".join(PARTS)} FROM frames
    LEFT JOIN cameras ON cameras.key = frames.camera
    LEFT JOIN files ON files.id = frames.file
    LEFT JOIN imports ON imports.key = files.import
    LEFT JOIN first_answers ON first_frame = frames.key
    LEFT JOIN corrections ON corrections.frame = frames.key
    LEFT JOIN reviews ON reviews.revision = review
"""
_ENDS = [sum(part.count(",") + 1 for part in PARTS[:count]) for count in range(len(PARTS) + 1)]
_SLICES = list(map(slice, _ENDS, _ENDS[1:]))


def frame_record(row: Sequence[Any], model: ModelRecord) -> FrameRecord:
    own, answer, first, (revision, correction, named, alone), of_review, of_file = map(row.__getitem__, _SLICES)
    id, camera, seq, answered_by, time, time_source, number, shift, weight, joined, root = own
    label, confidence, source_label, source_confidence, uncertain, top, empty_probability, box, boxes = answer
    file = file_record((camera, *of_file)) if of_file[0] is not None else None
    review = review_record(of_review) if correction else None
    detected = None if boxes is None else tuple(_subject(*one) for one in json.loads(boxes))
    frame = FrameRecord(
        id, camera, seq, answered_by, shifted(_time(time), shift), time_source,
        model_label=label, model_confidence=confidence, source_label=source_label, source_confidence=source_confidence,
        model_uncertain=bool(uncertain), top=tuple(map(tuple, json.loads(top))) if top else (),
        empty_probability=empty_probability, box=Box(*json.loads(box)) if box else None,
        number=number, file=replace(file, time=shifted(file.time, shift)) if file and shift else file, root=root,
        shift=shift, first=FirstAnswer(*first) if first[0] else None, weight=weight, joined=bool(joined),
        revision=revision or 0, review=review, correction=correction, named=json.loads(named) if named else {},
        reviewed_alone=bool(alone), subjects=detected,
    )  # fmt: skip
    frame = respelled(frame, model.spellings)
    return replace(frame, detected=frame.subjects, subjects=_reviewed(frame, model)) if review and boxes else frame


def answer_values(frame: FrameRecord) -> tuple[object, ...]:
    """Return the columns of ANSWER."""
    return (
        frame.model_label, frame.model_confidence, frame.source_label, frame.source_confidence, frame.model_uncertain,
        json.dumps(frame.top), frame.empty_probability,
        frame.box and json.dumps([round(share, 4) for share in frame.box]),
        None if frame.subjects is None else json.dumps(frame.subjects),
    )  # fmt: skip


def file_record(row: Sequence[Any]) -> FileRecord:
    """From its camera's name, and the columns of FILE."""
    camera, path, fingerprint, import_key, time, time_source, status, error, video, *rest = row
    return FileRecord(
        camera, path, fingerprint, import_key, _time(time), time_source, status, error, bool(video), *rest
    )


def review_record(row: Sequence[Any]) -> Review:
    revision, time, by, visit, frame, whole, animals, details, source, undoes = row
    return Review(
        revision, time, by, visit, frame, bool(whole), json.loads(animals), json.loads(details), source, undoes
    )


def respelled(frame: FrameRecord, spellings: Mapping[str, str]) -> FrameRecord:
    if not spellings:
        return frame

    def one(label: Any) -> Any:
        return spellings.get(label, label)

    def pairs(top: Any) -> Any:
        return tuple(merged(top, spellings).items())

    label, first = one(frame.model_label), frame.first
    gained = sum(share for name, share in frame.top if name != frame.model_label and one(name) == label)
    return replace(
        frame,
        model_label=label,
        model_confidence=frame.model_confidence and min(frame.model_confidence + gained, 1.0),
        source_label=one(frame.source_label),
        top=pairs(frame.top),
        subjects=frame.subjects and tuple(subject._replace(top=pairs(subject.top)) for subject in frame.subjects),
        first=first and first._replace(label=one(first.label), source_label=one(first.source_label)),
        review=frame.review and frame.review._replace(animals=merged(frame.review.animals.items(), spellings)),
        correction=one(frame.correction),
        named=merged(frame.named.items(), spellings),
    )


def merged(pairs: Iterable[tuple[str, Any]], spellings: Mapping[str, str]) -> dict[str, Any]:
    """Give labels their present names. The counts or probabilities of those that have become one add up."""
    found: dict[str, Any] = {}
    for stored, value in pairs:
        label = spellings.get(stored, stored)
        found[label] = round(found[label] + (value or 0), 4) if found.get(label) else value
    return found


def text_of(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _subject(box: list[float], role: str, score: float, top: list, species: Sequence[list] = ()) -> Subject:
    return Subject(Box(*box), role, score, tuple(map(tuple, top)), tuple(Species(*one) for one in species))


def _reviewed(frame: FrameRecord, model: ModelRecord) -> tuple[Subject, ...] | None:
    """A review relabels the boxes that gave the frame its label. One of a visit leaves no box of a label that it
    does not name, and empty takes all of them away. What the detector missed has no box."""
    correction, review = frame.correction, frame.review
    assert correction and review
    if (role := model.role_of(correction)) == "empty":
        return ()
    subjects = []
    for one in frame.subjects or ():
        overruled = review.whole and one.label not in review.animals
        if one.label == frame.model_label or (overruled and one.role == role):
            subjects.append(Subject(one.box, one.role if role == "unknown" else role, one.score, ((correction, 1.0),)))
        elif not overruled:
            subjects.append(one)
    return tuple(subjects) or None
