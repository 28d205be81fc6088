"""What the rows of a reviewer's table say of one frame, taken together."""

from t3a.base.errors import InputError
from t3a.base.names import match
from t3a.store import FrameRecord
from t3a.store.records import Correction, ModelRecord


class Verdict:
    """With `several`, the table has a row for each species or group on a picture, as Timelapse's has."""

    def __init__(self, frame: FrameRecord, label: str | None, line: int, *, several: bool) -> None:
        self._id, self._before, self._named_before = frame.id, frame.correction, frame.named
        self._label, self._line, self._several = label, line, several
        self._animals: dict[str, int | None] = {}

    def add(self, label: str | None, count: int | None, model: ModelRecord) -> None:
        """Take a row, the first one too."""
        present = [bool(one and model.role_of(one) != "empty") for one in (label, self._label)]
        if label and self._several and all(present):
            label = match(label, self._animals) or label
            self._animals[label] = (self._animals.get(label) or 0) + (count or 0) or None
        elif label != self._label:
            raise InputError(f"it gives {label!r} to the frame that line {self._line} gives {self._label!r}. Keep one.")

    def news(self) -> Correction | tuple[str, str | None] | None:
        """The correction, unless the store has it already."""
        animals = self._animals
        if len(animals) > 1 or any(animals.values()) or (animals and len(self._named_before) > 1):
            return None if animals == self._named_before else Correction(self._id, self._label, animals)
        return None if self._label == self._before else (self._id, self._label)
