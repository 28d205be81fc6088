"""What leaving out a clip's unused frames saves, against decoding them all.

    python -m benchmarks.clips PHOTO [--seconds 8] [--fps 1]

Each clip pans over PHOTO with a sensor's noise, at 1280 x 720 and 30 frames a second. The two ways take turns, and
have to give the same frames. The times are the processor's, for decoding and conversion to RGB.
"""

import argparse
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import av
import numpy as np

from t3a.media import open_rgb
from t3a.media.clips import Clip

WIDTH, HEIGHT, RATE = 1280, 720, 30
ROUNDS = 3
KINDS = {
    "Motion JPEG": ("avi", "mjpeg", ""),
    "H.264, a key frame every 15": ("mp4", "libx264", "keyint=15:bframes=0"),
    "H.264, a key frame every 25": ("mp4", "libx264", "keyint=25:bframes=0"),
    "H.264, a key frame every 60": ("mp4", "libx264", "keyint=60:bframes=0"),
    "H.264, a key frame every 250, with B-frames": ("mp4", "libx264", "keyint=250:bframes=3:b-adapt=0"),
    "HEVC, a key frame every 30": ("mp4", "libx265", "keyint=30:bframes=0:open-gop=0:log-level=none"),
}


def pictures(photo: Path, count: int) -> Iterator[np.ndarray]:
    scene = np.asarray(open_rgb(photo).resize((WIDTH + count, HEIGHT))).clip(0, 247)
    noise = np.random.default_rng(0).integers(0, 8, (HEIGHT + 97, WIDTH, 3), np.uint8)
    return (scene[:, at : at + WIDTH] + noise[at * 31 % 97 :][:HEIGHT] for at in range(count))


def encode(path: Path, frames: Iterator[np.ndarray], codec: str, settings: str) -> None:
    options = {
        "preset": "ultrafast" if codec == "libx265" else "superfast",
        f"{codec[3:]}-params": f"{settings}:scenecut=0",
    }
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, RATE, options if settings else {})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p" if settings else "yuvj420p"
        stream.bit_rate = 6_000_000 if settings else 30_000_000
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def read(clip: Clip) -> tuple[float, list[tuple[int, float, int]]]:
    started = time.process_time()
    frames = list(clip)
    taken = time.process_time() - started
    return taken / len(frames), [(number, seconds, zlib.crc32(pixels.tobytes())) for number, seconds, pixels in frames]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--seconds", type=int, default=8)
    parser.add_argument("--fps", type=float, default=1.0)
    options = parser.parse_args()
    print("| Clip | All decoded, ms a frame that is used | Only what is needed | Gain |\n|---|--:|--:|--:|")
    for kind, (suffix, codec, settings) in KINDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, f"clip.{suffix}")
            encode(path, pictures(options.photo, options.seconds * RATE), codec, settings)
            turns = [read(Clip(path, options.fps, in_full=full)) for _ in range(ROUNDS) for full in (True, False)]
        if any(frames != turns[0][1] for _, frames in turns):
            raise SystemExit(f"{kind}: the frames differ")
        whole, needed = (1000 * median(taken for taken, _ in turns[at::2]) for at in (0, 1))
        print(f"| {kind} | {whole:.0f} | {needed:.1f} | {whole / needed:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
