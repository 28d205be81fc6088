"""A folder into which a camera uploads stills. Each is taken once, when it is complete."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from t3a.cameras.cameras import MAX_WAITING
from t3a.cards.files import CardFile, scan_file
from t3a.cards.order import capture_order
from t3a.errors import FrameError
from t3a.live.sources.source import Dropout, Shot
from t3a.media import IMAGE_SUFFIXES
from t3a.media.decode import decode, file_content
from t3a.media.identity import fingerprint
from t3a.media.walk import media_files, suffix

POLL_SECONDS = 1.0
REST = 20  # times as long as a look at the folder took, so that a huge one cannot keep a core busy

Stored = Callable[[CardFile], str | None]  # the status of a file's row, if it has one


@dataclass(slots=True)
class _Seen:
    signature: tuple[int, int]  # the size, and when it was last written
    since: float
    done: bool = False


class DropFolder:
    """A file is complete when it is unchanged between two looks, and decodes to its end.

    One that does not decode is given `timeout` seconds to grow, and is then passed on to become an error's row.
    """

    def __init__(self, folder: Path, timeout: float, stored: Stored) -> None:
        self._folder, self._timeout, self._stored = folder, timeout, stored
        self._seen: dict[str, _Seen] = {}
        self._given: OrderedDict[tuple[str, str], bool] = OrderedDict()  # perhaps not committed yet; whether whole

    def shots(self, stop: threading.Event) -> Generator[Shot | None, None, None]:
        while not stop.is_set():
            began = time.monotonic()
            try:
                steady = list(self._steady())
            except OSError as error:
                raise Dropout(f"it cannot be listed: {error.strerror}") from None
            rest = max(POLL_SECONDS, REST * (time.monotonic() - began))
            yield None
            files = [scan_file(self._folder, path) for path in steady if not stop.is_set()]
            for file in capture_order(self._folder.name, files):
                if stop.is_set():
                    return
                yield from self._take(file)
            stop.wait(rest)

    def _steady(self) -> Iterator[str]:
        found = {}
        for path in media_files(self._folder):
            if suffix(path) not in IMAGE_SUFFIXES:
                continue
            try:
                status = (self._folder / path).stat()
            except OSError:  # renamed or removed since it was listed
                continue
            signature, before = (status.st_size, status.st_mtime_ns), self._seen.get(path)
            found[path] = before if before and before.signature == signature else _Seen(signature, time.monotonic())
            if found[path] is before and not found[path].done:
                yield path
        self._seen = found

    def _take(self, file: CardFile) -> Iterator[Shot]:
        seen, key = self._seen[file.path], (file.path, file.fingerprint)
        status = self._stored(file)
        if status == "ok" or self._given.get(key):
            seen.done = True
            return
        try:
            with file_content(self._folder / file.path) as content:
                if fingerprint(len(content), content) != file.fingerprint:
                    return
                decode(content, (1, 1))
        except (FrameError, OSError) as error:
            if time.monotonic() - seen.since < self._timeout:
                return
            if status is None and key not in self._given:
                self._remember(key, whole=False)
                cause = f"the file cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error)
                yield Shot(partial(_fail, cause), file)
            seen.done = isinstance(error, FrameError)  # a failed read may pass
            return
        seen.done = True
        self._remember(key, whole=True)
        yield Shot(lambda: content, file)

    def _remember(self, key: tuple[str, str], *, whole: bool) -> None:
        self._given[key] = whole
        if len(self._given) > 2 * MAX_WAITING:
            self._given.popitem(last=False)


def _fail(cause: str) -> bytes:
    raise FrameError(cause)
