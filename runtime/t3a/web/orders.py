"""Pages of visits in an order of review. That order changes with each review, so a cursor holds on to its own."""

import re
import secrets
import threading
from dataclasses import replace

from t3a.base.errors import InputError
from t3a.domain.tally import Visit
from t3a.outputs.effort import Occasions
from t3a.outputs.review_priority import Candidate, Place, candidate_of, review_order
from t3a.store import Results, visits
from t3a.store.pages import Filter

KEPT = 8  # orders; a cursor into an older one begins again at the top
MOST_READ = 1000  # visits, for one page


class Orders:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._candidates: dict[tuple[int, str], Candidate] = {}  # a visit that changes has another key
        self._kept: dict[str, list[Place]] = {}  # the one that was used last comes last

    def page(
        self, results: Results, order: str, occasions: Occasions | None, wanted: Filter, cursor: str | None, limit: int
    ) -> tuple[list[tuple[Visit, bool]], str | None]:
        """Like `visit_page`, each with whether it was drawn. One that has been reviewed meanwhile is passed over."""
        if not (parts := re.fullmatch(r"([0-9a-f]*)-([0-9]{1,9})", cursor or "-0")):
            raise InputError(f"{(cursor or '')[:80]!r} is not a cursor; expected the one that the page before gave")
        name, start = parts[1], int(parts[2])
        with self._lock:
            if not (places := self._kept.pop(name, None)):
                name, start = secrets.token_hex(8), 0
                places = list(review_order(self._weighed(results, wanted.camera), order, occasions, wanted.label))
            self._kept = dict([*self._kept.items(), (name, places)][-KEPT:])
        if order == "confirm":  # the likeliest misses of a species have other labels
            wanted = replace(wanted, label=None)
        page, read = list[tuple[Visit, bool]](), 0
        for at, place in enumerate(places[start:], start):
            if len(page) >= limit or read >= MOST_READ:
                return page, f"{name}-{at}"
            if wanted.label in (None, *place.candidate.labels):
                visit, read = visits.find_visit(results, place.candidate.visit), read + 1
                page += [(visit, place.drawn)] if visit and not visit.reviewed and wanted.admits(visit) else []
        return page, None

    def _weighed(self, results: Results, camera: str | None) -> list[Candidate]:
        known, keys = self._candidates, visits.keys(results).items()
        for key, name in keys:
            if camera in (None, name) and (key, name) not in known:
                known[key, name] = candidate_of(results, visits.with_key(results, name, key))
        self._candidates = {one: known[one] for one in keys if one in known}
        return [candidate for (_, name), candidate in self._candidates.items() if camera in (None, name)]
