"""Surveys a source: its cameras, and each one's files in capture order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from t3a.base.errors import InputError
from t3a.base.names import fold, listing
from t3a.base.progress import Progress, silent
from t3a.data.detections import Detections, FileDetections
from t3a.media.decode import HEIC_FIX, HEIC_SUFFIXES
from t3a.media.identity import holds
from t3a.media.paths import has_files, storable
from t3a.media.walk import SUFFIXES, folders, in_order, is_video, natural, suffix
from t3a.sources.cards.files import CardFile, scan_file
from t3a.sources.cards.naming import TOP, is_dcim, naming, top_name
from t3a.sources.cards.order import capture_order
from t3a.store import Results
from t3a.store.files import Files

log = logging.getLogger(__name__)

SAMPLED = 10  # files that are looked up to recognise a source that was renamed
KINDS_SHOWN = 20
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2"})


def left_out(others: Counter[str]) -> str:
    """Word `Source.others`, with what to do about the photos among them."""
    kinds = (f"{count:,} {ending[1:].upper() or 'without an extension'}" for ending, count in others.most_common())
    files = f"{others.total():,} file{'s' * (others.total() != 1)}"
    text = f"Left out {files} that t3a does not read: {listing(kinds, len(others), KINDS_SHOWN)}."
    if others.keys() & HEIC_SUFFIXES:
        text += f" {HEIC_FIX}"
    if others.keys() & RAW_SUFFIXES:
        text += " Export raw photos as JPEG, unless the camera wrote both."
    return text


@dataclass(frozen=True)
class Source:
    root: Path
    cameras: dict[str, list[str]]  # each camera's files: folder by folder, but in no order within one
    others: Counter[str] = field(default_factory=Counter)  # the files that are neither stills nor clips, by suffix

    @classmethod
    def find(cls, source: Path, camera: str | None = None) -> "Source":
        """List a folder, or take one file. `camera` is a name or a pattern; see `naming`."""
        if not source.exists():
            raise InputError(f"{source} does not exist. Give a folder of stills or clips; is the card mounted?")
        root = source.resolve() if source.is_dir() else source.parent.resolve()
        name_of = naming(camera, root)
        cameras: dict[str | None, list[str]] = defaultdict(list)
        others: Counter[str] = Counter()
        for folder, names in folders(root) if source.is_dir() else [("", [source.name])]:
            paths = [folder + name for name in names if suffix(name) in SUFFIXES]
            if len(paths) < len(names):
                others.update(storable(PurePosixPath(n).suffix.lower()) for n in names if suffix(n) not in SUFFIXES)
            if paths:
                cameras[name_of(folder)] += paths
        if unmatched := in_order(cameras.pop(None, ())):
            examples = listing(map(storable, unmatched), len(unmatched), 3)
            if not cameras:
                raise InputError(f"the camera pattern {camera!r} matches no file's folders. The files are {examples}")
            log.warning("left out %d files whose folders do not match %r: %s", len(unmatched), camera, examples)
        if not cameras:
            raise InputError(
                f"{source} holds no stills or clips. Expected files that end in {' '.join(sorted(SUFFIXES))}"
                + (f"\n{left_out(others)}" if others else "")
            )
        found = cls(root, {storable(name or TOP): paths for name, paths in cameras.items()}, others)
        if camera is None:
            found._warn_of_several_cards()
        return found

    @cached_property
    def count(self) -> int:
        """Of its stills and clips."""
        return sum(map(len, self.cameras.values()))

    def named(self, results: Results | None = None) -> dict[str, list[str]]:
        """Return the cameras by name, the top one included."""
        cameras = dict(self.cameras)
        if top := cameras.pop(TOP, None):
            name = storable(top_name(self.root))
            name = f"{name} (top)" if name in cameras else name
            if results and (earlier := self._known_as(top, results)) and name not in earlier:
                name = next((other for other in earlier if other not in cameras), name)
                log.info("these files are already known as camera %s", name)
            cameras[name] = top
        spelled: dict[str, str] = {}
        merged: dict[str, list[str]] = {}
        for name, paths in sorted(cameras.items()):
            known = results.find_camera(name) if results else None
            if (now := known.name if known else spelled.setdefault(fold(name), name)) != name:
                log.info("the folder %s is of camera %s", name, now)
            both = merged.get(now) and sorted(
                merged[now] + paths, key=lambda path: [*map(natural, path.split("/")[:-1])]
            )
            merged[now] = both or paths
        return dict(sorted(merged.items()))

    def scan(
        self, names: Sequence[str], scan: Callable[[str], CardFile], progress: Progress, done: int
    ) -> list[CardFile]:
        """`done` counts the files that need no scan any more, for progress."""
        files = []
        for name in names:
            files.append(file := scan(name))
            if file.error:
                self.check_present(name)
            progress("scanning files", done + len(files), self.count)
        return files

    def survey(self, progress: Progress = silent) -> Iterator[tuple[str, list[CardFile]]]:
        done = 0
        for camera, names in self.named().items():
            files = self.scan(names, partial(scan_file, self.root), progress, done)
            yield camera, capture_order(camera, names, files, {})
            done += len(names)

    def detected(self, detections: Detections) -> dict[str, FileDetections]:
        """Return a detector's boxes for the files that it names, and warn of the others."""
        names = {self.root / name: name for paths in self.cameras.values() for name in in_order(paths)}
        matched = {names[path]: found for path, found in detections.match(list(names), self.root).items()}
        usable = {
            name: found
            for name, found in matched.items()
            if any((number is not None) == is_video(name) for number in found.frames)
        }
        if missing := [storable(name) for name in names.values() if name not in usable]:
            log.warning(
                "%s has no result for %d of %d files, so the model looks at them itself: %s%s",
                *(detections.path, len(missing), len(names), listing(missing, len(missing), 3)),
                "" if usable else f". Its paths are like {next(iter(detections.files), 'none at all')}",
            )
        return usable

    def check_present(self, path: str) -> None:
        """After a failed read: stop if the file's whole folder went with it."""
        if not has_files(folder := (self.root / path).parent):
            raise InputError(
                f"{storable(str(folder))} is gone; was the card removed? What was classified is saved. "
                "Put it back, and run the same command again."
            )

    def _known_as(self, names: list[str], results: Results) -> list[str]:
        """A folder that is renamed takes its camera's name with it, so look for its files under every camera."""
        files, paths = Files(results), in_order(names)[:SAMPLED]
        return [
            camera.name
            for camera in results.cameras()
            if any(
                row.status == "ok" and holds(self.root / path, row)
                for path in paths
                for row in files.at(camera.name, storable(path))
            )
        ]

    def _warn_of_several_cards(self) -> None:
        for camera, paths in self.cameras.items():
            parts = [folder.split("/") for folder in {path.rpartition("/")[0] for path in paths}]
            cards = {"/".join(part[:at]) for part in parts for at, name in enumerate(part) if is_dcim(name)}
            if len(cards) > 1:
                log.warning(
                    "camera %s has %d cards (%s). If they are from several cameras, give a pattern: "
                    "--camera '{site}/{camera}'",
                    *(camera, len(cards), listing(map(storable, sorted(cards)), len(cards), 3)),
                )
