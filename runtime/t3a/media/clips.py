"""Video files through PyAV: their frames, sampled by timestamp."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from t3a.base.errors import FrameError
from t3a.media.decode import MAX_PIXELS
from t3a.media.packet_headers import coding_reader
from t3a.media.skipping import IrregularError, chosen_frames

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


class _Sampler:
    """Numbers and times a clip's frames, of which it is given every timestamp in order, and chooses among them."""

    def __init__(self, fps: float, frame_rate: float, only: Container[int], after: int) -> None:
        self._fps, self._period, self._only, self._after = fps, 1 / frame_rate, only, after
        self._number, self._seconds, self._due = -1, 0.0, 0
        self._before: float | None = None

    def __call__(self, time: float | None) -> tuple[int, float] | None:
        self._number = number = self._number + 1
        if number:
            step = 0.0 if time is None or self._before is None else time - self._before
            self._seconds += step if 1 / MAX_RATE <= step < MAX_SECONDS - self._seconds else self._period
        self._before = time
        # Containers round to the millisecond.
        slot = number if self._fps == math.inf else math.floor((self._seconds + 1e-3) * self._fps)
        if not (number in self._only if self._only else slot >= self._due):
            return None
        self._due = slot + 1
        return (number, self._seconds) if number > self._after else None


class Clip:
    """Iterating yields (frame number, seconds from the start, upright RGB uint8 (height, width, 3)).

    It raises FrameError after the last good frame of a clip that is damaged or cut short.
    `on_packet` is given each of `video_packets` as it is read. An `fps` of infinity takes every frame.
    `only`, unless it is empty, has the numbers of the frames to take instead. None up to `after` is yielded.

    Frames that none of these depend on are not decoded, unless the clip is read `in_full`. One that turns out to be
    irregular or damaged is, from its start, so that its frames are numbered as the decoder counts them.
    """

    def __init__(
        self,
        path: Path,
        fps: float,
        on_packet: Callable[[bytes], object] = len,
        only: Container[int] = (),
        *,
        after: int = -1,
        in_full: bool = False,
    ) -> None:
        self._path, self._fps, self._on_packet, self._only, self._after = path, fps, on_packet, only, after
        self.in_full = in_full
        self.frame_rate = USUAL_RATE
        self.duration = 0.0  # by its header, which may not know
        self._reached = 0.0
        self._fault: str | None = None
        self._given = 0  # packets, to `on_packet`

    def __iter__(self) -> Iterator[tuple[int, float, np.ndarray]]:
        self._given, after = 0, self._after
        if not self.in_full:
            try:
                for frame in self._frames(after):
                    after = frame[0]
                    yield frame
            except (IrregularError, FrameError):
                self.in_full = True
        if self.in_full:
            yield from self._frames(after)
        # FFmpeg ends a truncated file without an error, so what was read is held against what the header promised.
        if self._reached < self.duration - max(0.25, 2 / self.frame_rate):
            raise FrameError(f"the clip breaks off after {self._reached:.1f} of {self.duration:.1f} s")
        if self._fault:
            raise FrameError(f"the clip is damaged: {self._fault}")

    def _frames(self, after: int) -> Iterator[tuple[int, float, np.ndarray]]:
        import av

        with open_clip(self._path) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise FrameError("the clip holds no video that can be decoded")
            stream = container.streams.video[0]
            codec = stream.codec_context
            codec.options = {"max_pixels": str(MAX_PIXELS)}
            rates = (float(rate or 0) for rate in (stream.average_rate, stream.guessed_rate))
            self.frame_rate = next((rate for rate in rates if 0 < rate <= MAX_RATE), USUAL_RATE)
            self.duration, self._reached, self._fault = (container.duration or 0) / av.time_base, 0.0, None
            if container.format.name == "avi":  # whose duration FFmpeg shortens to fit what is left of the file
                self.duration = stream.frames * float(stream.time_base)
            choose, packets = _Sampler(self._fps, self.frame_rate, self._only, after), self._packets(container, stream)
            if not self.in_full and (read := coding_reader(codec.name, codec.extradata or b"")):
                frames = chosen_frames(packets, codec, read, choose)
            else:
                frames = ((mark, frame) for frame in self._decoded(packets) if (mark := choose(frame.time)))
            for (number, seconds), frame in frames:
                yield number, seconds, upright(frame)

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        count = 0
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                unit = packet.time_base
                self._reached = max(self._reached, (stamp + (packet.duration or 0)) * unit.numerator / unit.denominator)
            if packet.stream is stream:
                if (count := count + 1) > self._given:
                    self._given = count
                    self._on_packet(bytes(packet))
                yield packet

    def _decoded(self, packets: Iterator[Any]) -> Iterator[Any]:
        import av

        for packet in packets:
            if packet.is_corrupt:
                self._fault = "a frame is cut short"
                continue
            try:
                yield from packet.decode()
            except av.FFmpegError as error:  # later frames may still be good
                self._fault = error.strerror


def upright(frame: Any) -> np.ndarray:
    return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
