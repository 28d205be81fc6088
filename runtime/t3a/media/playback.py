"""Clips for a person to look at: one frame of any, and a copy that a browser plays."""

import math
from contextlib import closing, suppress
from fractions import Fraction
from itertools import takewhile
from pathlib import Path

import numpy as np

from t3a.base.errors import FrameError
from t3a.media.clips import Clip, open_clip, upright

NEAR = 100  # frames from the start, to which decoding is as quick as seeking
MAX_SECONDS = 300.0  # that are converted
MAX_SIDE = 1280
RATE = 30


def frame_at(path: Path, number: int, seconds: float) -> np.ndarray:
    """Return the frame that `Clip` yields with this number and time: upright RGB uint8 (height, width, 3)."""
    if number > NEAR:
        with suppress(FrameError), open_clip(path) as container:
            stream = container.streams.video[0]
            wanted = next(container.decode(stream)).time + seconds
            # Some containers land after the time that was asked for, so ask for an earlier one.
            container.seek(max(int((wanted - 1) / stream.time_base), 0), stream=stream)
            for frame in takewhile(lambda frame: frame.time < wanted + 0.002, container.decode(stream)):
                if frame.time > wanted - 0.002:
                    return upright(frame)
    for _, _, pixels in Clip(path, math.inf, only=(number,)):
        return pixels
    raise FrameError(f"the clip has no frame {number}")


def browser_type(path: Path) -> str | None:
    """Return the clip's media type if browsers play it as it is."""
    with open_clip(path) as container:
        codec, kinds = container.streams.video[0].codec_context, container.format.name.split(",")
        plain = codec.name == "h264" and codec.pix_fmt in ("yuv420p", "yuvj420p")
        return "video/mp4" if plain and "mp4" in kinds else None


def convert(path: Path, out: Path) -> None:
    """Write the start of a clip as H.264 in MP4, without sound. One that breaks off is written up to there."""
    import av

    with closing(av.open(str(out), "w", "mp4", container_options={"movflags": "faststart"})) as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "ultrafast", "g": str(RATE)})
        codec, written = stream.codec_context, False
        try:
            for _, seconds, pixels in takewhile(lambda one: one[1] < MAX_SECONDS, Clip(path, RATE)):
                if not written:
                    scale = min(MAX_SIDE / max(pixels.shape), 1)
                    codec.height, codec.width = (2 * math.ceil(side * scale / 2) for side in pixels.shape[:2])
                    codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, 1000)
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
                frame.pts, frame.time_base = round(seconds * 1000), Fraction(1, 1000)
                container.mux(stream.encode(frame))
                written = True
        except FrameError:
            if not written:
                raise
        container.mux(stream.encode())
