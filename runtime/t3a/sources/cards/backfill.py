"""Before a scan, gives their digests to the rows that were stored without one. Only their files can supply it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import FileRecord
from t3a.media.digest import file_digest
from t3a.media.identity import size_of, starts_like
from t3a.sources.cards.files import CardFile, scan_file
from t3a.sources.cards.reading import FileReader, Task, check_stop
from t3a.store.files import Files

TAGS = 32 << 10  # bytes, by which tagging may change a file's size
PARTIAL = object()  # the key of all partial clips


class Backfill:
    """For one camera. A row is found by its fingerprint or, if its file has been tagged since, by its thumbnail."""

    def __init__(self, files: Files, camera: str, reader: FileReader) -> None:
        self._files, self._camera, self._reader = files, camera, reader
        self._filled: set[str] = set()

    @cached_property
    def _rows(self) -> dict[object, list[FileRecord]]:
        rows = defaultdict(list)
        for row in self._files.without_digest(self._camera):
            for key in (
                (row.path, row.fingerprint),
                row.fingerprint,
                row.path,
                row.time,
                PARTIAL if row.partial else None,
            ):
                rows[key].append(row)
        return rows

    def rows_of(self, names: Iterable[str]) -> Iterator[FileRecord]:
        """Yield the rows that these files fill."""
        files = [scan_file(self._reader.root, name) for name in names] if self._rows else []
        for find in (self._in_place, self._moved, self._tagged):
            left = []
            for file in files:
                check_stop(self._reader.stop)
                with suppress(OSError):  # which the scan reports
                    if row := None if file.error else next(find(file), None):
                        yield self._fill(row, file)
                    else:
                        left.append(file)
            files = left

    def _waiting(self, key: object) -> Iterator[FileRecord]:
        return (row for row in self._rows.get(key, ()) if row.id not in self._filled)

    def _in_place(self, file: CardFile) -> Iterator[FileRecord]:
        return self._waiting((file.path, file.fingerprint))

    def _moved(self, file: CardFile) -> Iterator[FileRecord]:
        return self._waiting(file.fingerprint)

    def _tagged(self, file: CardFile) -> Iterator[FileRecord]:
        size, dated = size_of(file.fingerprint), file.time_source in CAPTURE_TIMES
        rows = [row for row in self._waiting(file.path) if abs(size_of(row.fingerprint) - size) < TAGS]
        rows += [row for row in self._waiting(file.time) if dated]
        clips = [*self._waiting(file.path), *self._waiting(PARTIAL)] if file.video else []
        rows += [row for row in clips if self._starts_like(file, row)]
        if not rows:
            return
        with closing(self._reader.parts(Task(file, self._camera, 0))) as parts:
            now = {frame.number: frame.thumbnail for frame in next(parts).reading.frames}
        for row in rows:
            stored = self._files.thumbnails(row.id)
            shared = [number for number in now if stored.get(number)]
            alike = all(stored[number] == now[number] for number in shared[:-1] or shared)  # the last may be cut short
            same_moment = dated and (row.path, row.time) == (file.path, file.time)  # where retention left no thumbnail
            if alike if shared else same_moment:
                yield row

    def _starts_like(self, file: CardFile, row: FileRecord) -> bool:
        return starts_like(self._reader.root / file.name, row)

    def _fill(self, row: FileRecord, file: CardFile) -> FileRecord:
        """A clip that may have been half copied gets only its digest's head, so that the scan has it read again."""
        half = row.video and (row.status == "partial" or row.fingerprint != file.fingerprint)
        half = half and self._starts_like(file, row)
        digest = file_digest(self._reader.root / file.name, head=half)
        as_left = row.status == "ok" and (row.path, row.fingerprint) == (file.path, file.fingerprint)
        self._filled.add(row.id)
        return replace(row, digest=digest, stamp=file.stamp if as_left else None)
