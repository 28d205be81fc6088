"""Holds the pictures of frames that may yet be their visit's best, so that only the winner is ever written."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from t3a.media.visit_picture import Kept

MAX_DUE = 100  # pictures kept in memory while the store cannot be written


class BestFrames:
    """For one thread at a time. Frames go by their ids."""

    def __init__(self) -> None:
        self._held: defaultdict[str, dict[str, Kept | None]] = defaultdict(dict)  # by camera; None without a picture
        self._due: dict[str, Kept] = {}

    def narrow(self, camera: str, candidates: Iterable[str]) -> None:
        self._held[camera] = {id: self._held[camera].get(id) for id in candidates}

    def wants(self, camera: str, id: str) -> bool:
        return id in self._held[camera]

    def hold(self, camera: str, id: str, picture: Kept) -> None:
        self._held[camera][id] = picture

    def settle(self, ids: Collection[str] | None = None) -> None:
        """Have the next commit write these, or all that are held."""
        for held in self._held.values():
            for id in [id for id in held if ids is None or id in ids]:
                if picture := held.pop(id):
                    self._due[id] = picture
        self.saved(list(self._due)[:-MAX_DUE])

    def due(self) -> dict[str, Kept]:
        """Return what a commit should write."""
        return dict(self._due)

    def saved(self, ids: Iterable[str]) -> None:
        for id in ids:
            self._due.pop(id, None)
