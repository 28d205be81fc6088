"""Holds the pictures of frames that may yet be their visit's best, so that only the winner is ever written."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from t3a.media.visit_picture import Kept

MAX_DUE = 100  # pictures kept in memory while the store cannot be written
MAX_SHOWN = 32  # pictures of the latest messages, which a better frame may displace before those are delivered


class BestFrames:
    """For one thread at a time. Frames go by their ids."""

    def __init__(self) -> None:
        self.shown: dict[str, Kept] = {}
        self.due: dict[str, Kept] = {}  # what a commit should write
        self._held: defaultdict[str, dict[str, Kept]] = defaultdict(dict)  # by camera

    def hold(self, camera: str, id: str, picture: Kept) -> None:
        self._held[camera][id] = picture

    def narrow(self, camera: str, candidates: Collection[str]) -> None:
        self._held[camera] = {id: picture for id, picture in self._held[camera].items() if id in candidates}

    def show(self, camera: str, id: str) -> None:
        if picture := self._held[camera].get(id):
            self.shown = dict([*self.shown.items(), (id, picture)][-MAX_SHOWN:])

    def settle(self, ids: Collection[str] | None = None) -> None:
        """Have the next commit write these, or all that are held."""
        for held in self._held.values():
            self.due |= {id: held.pop(id) for id in list(held) if ids is None or id in ids}
        self.saved(list(self.due)[:-MAX_DUE])

    def saved(self, ids: Iterable[str]) -> None:
        for id in ids:
            self.due.pop(id, None)
