"""Video files through PyAV: their frames, sampled by timestamp."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from t3a.errors import FrameError
from t3a.media.decode import MAX_PIXELS

# Containers only: FFmpeg also takes playlists, which would let a file on a card name other files or addresses.
CONTAINERS = {"format_whitelist": "avi,mov,matroska,asf,flv,mpegts,mpeg,mpegvideo"}
USUAL_RATE = 30.0  # assumed where a clip gives no believable rate
MAX_RATE = 500.0
MAX_SECONDS = 1e8  # three years; beyond it, a timestamp is damage


def open_container(source: Any, options: dict[str, str], timeout: float | None = None) -> Any:
    """Open a file object or a URL for reading, whatever bytes its tags hold."""
    import av

    # Before PyAV 19, a tag that is not UTF-8 raises by default. Since then none does, and the argument is gone.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
    # Not as `options`, which also go to each stream: PyAV 14 then crashes on streams that turn up late, as MPEG's do.
    return av.open(source, "r", container_options=options, timeout=timeout, **lenient)


class _QuietFile:
    """A file for FFmpeg to read. It never raises, because PyAV would print the error, or raise it for a later clip."""

    def __init__(self, file: BinaryIO) -> None:
        self.name, self.tell = file.name, file.tell
        self.error: OSError | None = None
        self._file = file

    def read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except OSError as error:
            self.error = error
            return b""

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # a damaged index points anywhere
            return -1


@contextmanager
def open_clip(path: Path) -> Iterator[Any]:
    """Python reads the file, so that a failing card (OSError) can be told from a damaged clip (FrameError)."""
    import av

    with path.open("rb") as file:
        quiet = _QuietFile(file)
        try:
            with open_container(quiet, CONTAINERS) as container:
                yield container
        except FrameError:
            raise
        except (av.FFmpegError, ArithmeticError, LookupError, TypeError, ValueError) as error:  # PyAV trusts headers
            raise FrameError(f"the clip is damaged, or is not a video: {getattr(error, 'strerror', error)}") from None
        finally:
            if quiet.error:
                raise quiet.error


def video_packets(path: Path) -> Iterator[bytes]:
    """Yield the coded frames that `Clip` decodes."""
    with open_clip(path) as container:
        for stream in container.streams.video[:1]:
            yield from map(bytes, container.demux(stream))


class Clip:
    """Iterating yields (frame number, seconds from the start, upright RGB uint8 (height, width, 3)).

    It raises FrameError after the last good frame of a clip that is damaged or cut short.
    `on_packet` is given each of `video_packets` as it is read. An `fps` of infinity takes every frame.
    `only`, unless it is empty, has the numbers of the frames to take instead.
    """

    def __init__(
        self, path: Path, fps: float, on_packet: Callable[[bytes], object] = len, only: Container[int] = ()
    ) -> None:
        self._path, self._fps, self._on_packet, self._only = path, fps, on_packet, only
        self.frame_rate = USUAL_RATE

    def __iter__(self) -> Iterator[tuple[int, float, np.ndarray]]:
        with open_clip(self._path) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise FrameError("the clip holds no video that can be decoded")
            stream = container.streams.video[0]
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            rates = (float(rate or 0) for rate in (stream.average_rate, stream.guessed_rate))
            self.frame_rate = next((rate for rate in rates if 0 < rate <= MAX_RATE), USUAL_RATE)
            seconds, due, before = 0.0, 0, None
            for number, frame in enumerate(self._frames(container, stream)):
                if number:
                    step = frame.time - before if None not in (frame.time, before) else 0.0
                    seconds += step if 1 / MAX_RATE <= step < MAX_SECONDS - seconds else 1 / self.frame_rate
                before = frame.time
                # Containers round to the millisecond.
                slot = number if self._fps == math.inf else math.floor((seconds + 1e-3) * self._fps)
                if number in self._only if self._only else slot >= due:
                    due = slot + 1
                    yield number, seconds, np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))

    def _frames(self, container: Any, stream: Any) -> Iterator[Any]:
        """FFmpeg ends a truncated file without an error, so what was read is held against what the header promised."""
        import av

        promised = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # whose duration FFmpeg shortens to fit what is left of the file
            promised = stream.frames * float(stream.time_base)
        reached, fault = 0.0, None
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                self._on_packet(bytes(packet))
                if packet.is_corrupt:
                    fault = "a frame is cut short"
                    continue
                try:
                    yield from packet.decode()
                except av.FFmpegError as error:  # later frames may still be good
                    fault = error.strerror
        if reached < promised - max(0.25, 2 / self.frame_rate):
            raise FrameError(f"the clip breaks off after {reached:.1f} of {promised:.1f} s")
        if fault:
            raise FrameError(f"the clip is damaged: {fault}")
