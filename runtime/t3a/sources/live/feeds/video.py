"""RTSP, HTTP MJPEG and snapshots, and replayed files, through PyAV. One thread reads packets, and another decodes."""

import math
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain, count, islice
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from t3a.base.errors import FrameError
from t3a.media.clips import MAX_RATE, USUAL_RATE, open_clip, open_container
from t3a.media.decode import IMAGE_SUFFIXES, MAX_PIXELS
from t3a.sources.live.config import CameraConfig
from t3a.sources.live.feeds.source import Dropout, Pace, Relay, Shot
from t3a.sources.live.tls import Verifier

MAX_BEHIND = 1.0  # seconds that a packet may wait for the decoder, before it skips to a key frame
NO_PICTURE = 6  # time-outs for which packets may come without a picture; some cameras seldom send a key frame

# The decoder learns all that it needs from the first key frame, so probing would only delay it.
NETWORK = {"analyzeduration": "1", "fpsprobesize": "0"}

CAUSES: dict[type, str] = {
    av.error.HTTPUnauthorizedError: "wrong user name or password",
    av.error.HTTPForbiddenError: "this user may not see the stream, or the password is wrong",
    av.error.HTTPNotFoundError: "the server has no stream at that path",
    av.error.ConnectionRefusedError: "the connection was refused",
    ConnectionRefusedError: "the connection was refused",
    av.error.ExitError: "it does not answer, or sends no video",
    av.error.InvalidDataError: "it hung up, or sent something that is not video",
}

Packet = tuple[Any, Any]  # a decoder, and a packet for it; or None, and the file that a snapshot address gave


class VideoSource:
    def __init__(self, camera: CameraConfig, phase: float) -> None:
        self._camera, self._phase = camera, phase
        self._relay = Relay(self._packets, camera.timeout)
        url = camera.url
        self._verifier = Verifier(url, camera.ca_file) if url and url.encrypted and camera.verify else None

    def shots(self, stop: threading.Event) -> Generator[Shot, None, None]:
        """An address that gives one picture is asked again whenever the next is due."""
        fps, due = self._camera.fps, math.inf  # in periods, on the grid that `Pace` has
        while snapshot := (yield from self._connection(stop)):
            now = time.monotonic() * fps - self._phase
            yield Shot(partial(bytes, snapshot), overtaken=int(max(now - due, 0)))
            due = math.floor(now) + 1
            if stop.wait((due + self._phase) / fps - time.monotonic()):
                return

    def _connection(self, stop: threading.Event) -> Generator[Shot, None, bytes | None]:
        decoding = Decoding(Pace(self._camera.fps, self._phase))
        with closing(self._relay.batches(stop)) as batches:
            for batch in batches:
                if (first := batch[0][1])[0] is None:
                    return first[1]
                yield from decoding.shots(batch)
                if time.monotonic() - decoding.last_picture > NO_PICTURE * max(
                    self._camera.timeout, 1 / self._camera.fps
                ):
                    raise Dropout("its video cannot be decoded")
        if self._camera.url and not stop.is_set():
            raise Dropout("it ended its stream")
        return None

    def _packets(self) -> Generator[Packet, None, None]:
        begun = False
        try:
            with closing(self._received() if self._camera.url else self._replayed()) as packets:
                for packet in packets:
                    begun = True
                    yield packet
            return
        except FrameError as error:
            raise Dropout(f"the file cannot be played: {error}") from None
        except (av.FFmpegError, OSError) as error:  # its text holds the URL, so it goes no further
            kind, cause = type(error), error.strerror or "no cause is given"
        if not self._camera.url:
            raise Dropout(f"the file cannot be played: {cause}")
        if begun:
            raise Dropout(f"it ended its stream ({cause})")
        refused = kind in (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError)
        raise Dropout(CAUSES.get(kind) or f"it cannot be reached ({cause})", refused_login=refused)

    def _received(self) -> Generator[Packet, None, None]:
        camera = self._camera
        assert camera.url
        av.logging.set_level(None)  # FFmpeg logs passwords
        options = NETWORK | ({"tls_verify": "0"} if camera.url.encrypted else {})  # PyAV warns of unused ones
        if camera.url.scheme.startswith("rtsp"):
            options |= {"rtsp_transport": camera.transport, "allowed_media_types": "video"}
        if self._verifier:
            self._verifier.shake_hands(camera.timeout + 1)
            options |= self._verifier.ffmpeg_options
        # By a picture's suffix FFmpeg would choose a reader that needs to be told the length. A fragment is not sent.
        url = camera.url.url + "#" * camera.url.url.lower().endswith(tuple(IMAGE_SUFFIXES))
        # The relay gives up first. This time-out only ends the thread that it leaves behind.
        with open_container(url, options, camera.timeout + 1) as opened:
            stream = _video_of(opened)
            packets = (packet for packet in opened.demux(stream) if packet.size)
            # A picture's format may also be a stream of them, with nothing in between.
            start = list(islice(packets, int(opened.format.name.endswith("_pipe"))))
            with suppress(av.FFmpegError):  # FFmpeg calls the end of an answer without a length an error
                start += islice(packets, len(start))
            if len(start) == 1:
                yield None, bytes(start[0])
                return
            for packet in chain(start, packets):
                yield stream.codec_context, packet

    def _replayed(self) -> Generator[Packet, None, None]:
        assert self._camera.file
        due = time.monotonic()
        for _ in count() if self._camera.loop else range(1):
            with open_clip(self._camera.file) as opened:
                stream = _video_of(opened)
                rate = float(stream.average_rate or 0)
                usual, before, keyed = 1 / (rate if 0 < rate <= MAX_RATE else USUAL_RATE), None, False
                for packet in opened.demux(stream):
                    if packet.size:  # the last one is empty, and drains the decoder
                        stamp = None if packet.dts is None else float(packet.dts * stream.time_base)
                        step = 0.0 if stamp is None or before is None else stamp - before
                        due += step if 1 / MAX_RATE <= step < self._camera.timeout else usual
                        due, before = max(due, time.monotonic() - MAX_BEHIND), stamp
                        time.sleep(max(due - time.monotonic(), 0))
                    keyed = keyed or packet.is_keyframe
                    yield stream.codec_context, packet
            if not keyed:
                raise Dropout("the file holds no frames")


def _video_of(container: Any) -> Any:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise Dropout("it has no video that can be decoded")
    stream = container.streams.video[0]
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    stream.codec_context.thread_count = 1  # cameras already decode side by side
    return stream


class Decoding:
    """One connection's packets to the frames that are due. A decoder that falls behind skips, so lag cannot grow."""

    def __init__(self, pace: Pace) -> None:
        self.last_picture = time.monotonic()
        self._pace = pace
        self._reformatter = VideoReformatter()
        self._keyed = False  # whether the decoder has had every packet since a key frame
        self._begun = self._owed = False  # whether a frame was given; whether one is due
        self._overtaken = 0

    def shots(self, batch: list[tuple[float, Packet]]) -> Iterator[Shot]:
        newest_key = max((index for index, (_, (_, packet)) in enumerate(batch) if packet.is_keyframe), default=-1)
        for index, (arrival, (decoder, packet)) in enumerate(batch):
            if self._pace.takes(arrival):
                self._overtaken += self._owed and self._begun
                self._owed = True
            if time.monotonic() - arrival > MAX_BEHIND and index != newest_key:
                self._keyed = False
                continue
            self._keyed = self._keyed or packet.is_keyframe
            if not self._keyed or (decoder.name == "mjpeg" and not self._owed):
                continue
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:  # one damaged packet; later ones may be good
                continue
            for frame in frames:
                self.last_picture = time.monotonic()
                if self._owed:
                    yield Shot(partial(self._pixels, frame), overtaken=self._overtaken)
                    self._begun, self._owed, self._overtaken = True, False, 0

    def _pixels(self, frame: Any) -> np.ndarray:
        try:
            pixels = self._reformatter.reformat(frame, format="rgb24").to_ndarray()
        except av.FFmpegError as error:
            raise FrameError(f"a frame in {frame.format.name} cannot be turned into RGB: {error.strerror}") from None
        return np.rot90(pixels, round(frame.rotation / 90))
