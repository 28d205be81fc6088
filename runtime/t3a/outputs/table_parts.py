"""Writes the frames CSV camera by camera, and takes the rows of those that have not changed from the last one."""

import hashlib
import io
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from t3a.outputs.file_writer import start_table
from t3a.outputs.frames_csv import HEADER, frame_rows
from t3a.store import Results, revisions

BLOCK = 1 << 20

Parts = Mapping[str, list[int]]  # by the version of a camera's rows, the bytes at which they start and end


def versions_of(results: Results) -> dict[str, str]:
    """Return, by camera, a text that differs whenever its rows do."""
    from importlib import metadata  # which takes longer than a correction

    release = None
    with suppress(metadata.PackageNotFoundError):
        release = metadata.version("t3a")
    return {
        camera: hashlib.sha256(repr((release, HEADER, version)).encode()).hexdigest()[:32]
        for camera, version in revisions.of_cameras(results).items()
    }


def write_parts(results: Results, versions: Mapping[str, str], draft: Path, old: Path, old_parts: Parts) -> Parts:
    parts = {}
    with ExitStack() as stack:
        file = stack.enter_context(draft.open("wb"))
        text = stack.enter_context(io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True))
        add = start_table(text, HEADER)
        for camera, version in versions.items():
            start = file.tell()
            if version in old_parts:
                first, end = old_parts[version]
                with old.open("rb") as source:
                    source.seek(first)
                    file.writelines(source.read(min(BLOCK, end - at)) for at in range(first, end, BLOCK))
            else:
                for row in frame_rows(results, camera):
                    add(row)
            parts[version] = [start, file.tell()]
    return parts
