"""Pages of visits in the order of their worth. That order changes with each review, so a cursor holds on to its own."""

import re
import secrets
import threading
from collections.abc import Iterator
from itertools import islice

from t3a.base.errors import InputError
from t3a.outputs.review_priority import Place, review_order
from t3a.store.pages import Filter
from t3a.store.visits import find_visit
from t3a.web.folder import Folder
from t3a.web.schemas import Visit
from t3a.web.visit_cache import VisitCache

KEPT = 8  # orders; a cursor into an older one begins again at the top
TOP = "-0"  # the cursor of no order, for one who must ask again because the visits are still being weighed
MOST_READ = 1000  # visits, for one page


class _Order:
    """It is worked out only as far as it is read."""

    def __init__(self, turns: Iterator[Place]) -> None:
        self._coming, self._turns, self._lock = turns, list[Place](), threading.Lock()

    @property
    def reached(self) -> int:
        return len(self._turns)

    def at(self, place: int) -> Place | None:
        with self._lock:
            self._turns += islice(self._coming, max(place + 1 - len(self._turns), 0))
            return self._turns[place] if place < len(self._turns) else None


class Orders:
    def __init__(self, folder: Folder, visits: VisitCache) -> None:
        self._folder, self._visits, self._lock = folder, visits, threading.Lock()
        self._kept: dict[str, _Order] = {}  # the one that was used last comes last

    def page(self, order: str, wanted: Filter, cursor: str | None, limit: int) -> tuple[list[Visit], str | None]:
        """Like `visit_page`. A visit that has been reviewed since the order was made is passed over."""
        if not (parts := re.fullmatch(r"([0-9a-f]*)-([0-9]{1,9})", cursor or TOP)):
            raise InputError(f"{(cursor or '')[:80]!r} is not a cursor; expected the one that the page before gave")
        name, place, read = parts[1], int(parts[2]), 0
        if not (turns := self._kept.get(name)) or place > turns.reached:
            if (candidates := self._visits.candidates(wanted.camera)) is None:
                return [], TOP
            name, place, turns = secrets.token_hex(8), 0, _Order(review_order(candidates, order))
        with self._lock:
            others = [one for one in self._kept.items() if one[0] != name]
            self._kept = dict([*others, (name, turns)][-KEPT:])
        page: list[Visit] = []
        with self._folder.reading() as results:
            while turn := turns.at(place):
                if len(page) >= limit or read >= MOST_READ:
                    return page, f"{name}-{place}"
                place += 1
                if wanted.label not in (None, *turn.candidate.labels):
                    continue
                visit, read = find_visit(results, turn.candidate.visit), read + 1
                if visit and not visit.reviewed and wanted.admits(visit):
                    page.append(self._folder.shown(results, visit).model_copy(update={"drawn": turn.drawn}))
        return page, None
