"""Passes over the files that are at rest: those that have a row at this place, and have not been touched since.

The store keeps a signature of each folder in which all are. Files that have been added since are later than any that it
covers, so it still holds for the rest. In a folder that has changed otherwise, each file is held against its row.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from t3a.media.identity import modified_of, size_of
from t3a.media.listing import Listed, Listing
from t3a.media.paths import storable
from t3a.media.walk import natural
from t3a.sources.cards.order import Dated, Stretch
from t3a.store import Results, database, listings
from t3a.store.files import Files
from t3a.store.listings import Checked
from t3a.store.records import FileRecord

AT_ONCE = 500  # files whose rows one statement fetches


class Rest(NamedTuple):
    """Files at rest that follow one another by name, as far as other files depend on them."""

    files: int
    end: str  # the name of the last
    imports: frozenset[int]
    stretch: Stretch

    def then(self, later: "Rest") -> "Rest":
        return Rest(self.files + later.files, later.end, self.imports | later.imports, self.stretch.then(later.stretch))


class Resting:
    """For one camera under one source."""

    def __init__(self, results: Results, camera: str, root: Path) -> None:
        self._results, self._files, self._camera, self._root = results, Files(results), camera, storable(str(root))
        self._checked = listings.checked(results, camera, self._root)
        self.changed: list[Listing] = []  # of those that were split, the ones that no signature covers whole

    def split(self, listing: Listing) -> Iterator[Rest | str]:
        """Yield, in the order of their names, runs of files at rest and the name of each other file."""
        rest, files = self._vouched_for(listing) or (None, listing.files())
        if not rest or rest.files < len(listing):
            self.changed.append(listing)
        while some := list(islice(files, AT_ONCE)):
            rows = defaultdict(list)
            for row in self._files.at(self._camera, *(storable(file.name) for file in some if file.telling)):
                rows[row.path].append(row)
            for file in some:
                if one := self._rest(file, rows.get(storable(file.name), ())):
                    rest = rest.then(one) if rest else one
                else:
                    yield from (rest, file.name) if rest else (file.name,)
                    rest = None
        if rest:
            yield rest

    def check(self, folders: Sequence[Listing]) -> None:
        """Record those in which all files have come to rest. Call it inside a writer's transaction."""
        found = []
        for listing in folders:
            if isinstance(rest := next(self.split(listing)), Rest) and rest.files == len(listing):
                until = listing.changed
                found.append(Checked(storable(listing.folder), until, listing.signature(until), _plain(rest)))
        listings.save(self._results, self._camera, self._root, found)

    def _vouched_for(self, listing: Listing) -> tuple[Rest, Iterator[Listed]] | None:
        """Return the files that the folder's signature covers, and the others, provided that those come after them."""
        known = self._checked.get(storable(listing.folder))
        if not known or listing.signature(known.until) != known.signature:
            return None
        try:
            rest = _restored(known.about)
        except database.UNDECODABLE:
            return None
        if rest.files == len(listing):
            return rest, iter(())
        first = next(later := listing.files(known.until), None)
        return (rest, chain([first], later)) if first and natural(first.name) > natural(rest.end) else None

    def _rest(self, file: Listed, rows: Sequence[FileRecord]) -> Rest | None:
        """Another row at its path that is a failure may be one that the file has ended."""
        for row in rows:
            if (
                row.stamp
                and file.has(size_of(row.fingerprint), modified_of(row.stamp), row.changed)
                and self._files.origin(row.import_key).root == self._root
                and all(other is row or other.classified for other in rows)
            ):
                return Rest(1, file.name, frozenset([row.import_key]), Stretch.of(row))
        return None


def _plain(rest: Rest) -> str:
    dated = [one and (one.path, one.time.isoformat()) for one in rest.stretch]
    return json.dumps([rest.files, rest.end, sorted(rest.imports), dated])


def _restored(about: str) -> Rest:
    files, end, imports, dated = json.loads(about)
    stretch = Stretch(*(one and Dated(one[0], datetime.fromisoformat(one[1])) for one in dated))
    return Rest(files, end, frozenset(imports), stretch)
