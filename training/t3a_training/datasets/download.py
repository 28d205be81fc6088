"""Downloads that go on where they stopped."""

import json
import logging
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from t3a.base.errors import InputError
from t3a.base.progress import Progress

log = logging.getLogger(__name__)

BLOCK = 1 << 16
TIMEOUT = 60.0
ATTEMPTS = 5
LARGEST = 30 << 30
_OTHERWISE = "Get the archive in another way and give it with --archive, or name a mirror with --url."


def download(url: str, path: Path, progress: Progress) -> None:
    """`path` appears only once it is whole. Until then the bytes are in `path`.part."""
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(f"the address is {url!r}; expected http:// or https://. Give a file with --archive.")
    part, origin = (path.with_name(f"{path.name}.{suffix}") for suffix in ("part", "origin"))
    path.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    for attempt in range(1, ATTEMPTS + 1):
        before = part.stat().st_size
        try:
            _continue(url, part, origin, progress)
            break
        except (OSError, HTTPException) as error:
            if attempt == ATTEMPTS or part.stat().st_size == before:
                raise InputError(
                    f"downloading {url} failed: {error}. The same command goes on where it stopped. {_OTHERWISE}"
                ) from None
            log.info("The download broke off (%s), and goes on.", error)
    part.replace(path)
    origin.unlink(missing_ok=True)


def _continue(url: str, part: Path, origin: Path, progress: Progress) -> None:
    """`origin` holds the address and the edition that the bytes so far came from, so that two are never spliced."""
    try:
        source, edition = json.loads(origin.read_bytes())
    except (FileNotFoundError, ValueError):
        source = edition = None
    done = part.stat().st_size if source == url else 0
    headers = {"Range": f"bytes={done}-", **({"If-Range": edition} if edition else {})} if done else {}
    try:
        response = urlopen(Request(url, headers=headers), timeout=TIMEOUT)
    except HTTPError as error:
        if not done or error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
        if error.headers.get("Content-Range") != f"bytes */{done}":  # else the last attempt had all of it
            origin.unlink()
            _continue(url, part, origin, progress)
        return
    with response:
        if response.headers.get_content_type() == "text/html":
            raise InputError(
                f"{url} answered with a web page, as Google Drive does for a link that is dead or over its quota. "
                + _OTHERWISE
            )
        done = done if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        total = 0 if response.length is None else done + response.length
        with part.open("ab" if done else "wb") as file:
            origin.write_text(json.dumps([url, response.headers.get("ETag") or response.headers.get("Last-Modified")]))
            while max(done, total) <= LARGEST and (block := response.read(BLOCK)):
                done += file.write(block)
                progress(f"downloading {part.stem}, in kB", done // 1000, max(done, total) // 1000)
    if max(done, total) > LARGEST:
        raise InputError(f"{url} is above the limit of {LARGEST >> 30} GiB, so it is not this dataset.")
    if done < total:
        raise ConnectionError(f"the connection closed after {done:,} of {total:,} bytes")
