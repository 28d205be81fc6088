"""What the rows of a reviewer's table say of one frame or clip, taken together."""

from collections.abc import Sequence

from t3a.base.errors import InputError
from t3a.base.names import match
from t3a.domain.records import Animals, FrameRecord, ModelRecord


class CsvCorrection:
    """With `several`, the table has a row for each species or group on a picture, as Timelapse's has."""

    def __init__(self, frames: Sequence[FrameRecord], label: str | None, line: int, *, several: bool) -> None:
        self.frames, self._label, self._line, self._several = frames, label, line, several
        self._animals: dict[str, int | None] = {}

    def add(self, label: str | None, count: int | None, model: ModelRecord) -> None:
        """Take a row, the first one too."""
        present = [bool(one and model.role_of(one) != "empty") for one in (label, self._label)]
        if label and self._several and all(present):
            label = match(label, self._animals) or label
            self._animals[label] = (self._animals.get(label) or 0) + (count or 0) or None
        elif label != self._label:
            raise InputError(f"it gives {label!r} to the frame that line {self._line} gives {self._label!r}. Keep one.")

    def news(self) -> Animals | None:
        """Return None if the store has it already."""
        frame, animals = self.frames[0], self._animals
        before = frame.review.animals if frame.review and len(self.frames) > 1 else frame.named
        if len(animals) > 1 or any(animals.values()) or (animals and len(before) > 1):
            return None if animals == before else animals
        held = next(iter(before), None) if len(self.frames) > 1 else frame.correction
        return None if self._label == held else {self._label: None} if self._label else {}
