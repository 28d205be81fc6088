"""The detector that a model folder may carry.

Its graph takes one picture, and gives rows of six numbers: a box's corners as shares of the input, a score, and the
index of a role. Export has folded everything else into it.
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from t3a.base.errors import DeviceError, FrameError
from t3a.media.box import WHOLE, Box, Detection
from t3a.model.featurizer.session import INPUT, OUTPUT, Provider, at_precision, open_session
from t3a.model.folder import Model
from t3a.model.manifest import PRECISIONS, PROBES, Detecting

log = logging.getLogger(__name__)

FOUND = ("animal", "person", "vehicle")
PADDING = 114, 114, 114  # the grey around a letterboxed picture
PROBE_ERROR = 0.15  # in a score


class Detector:
    """Safe to call from many threads."""

    def __init__(self, session: Any, about: Detecting) -> None:
        self._session, self.about = session, about
        # What a cheaply reduced picture must cover. A letterboxed one has to reach only two of the sides.
        self.at_least = (about.size[0] // 2, about.size[1]) if about.letterbox else about.size

    @classmethod
    def open(cls, model: Model, precision: str, providers: Sequence[Provider], threads: int) -> "Detector | None":
        """At the featurizer's precision if it has that one and passes its check, and else at its most exact."""
        if (about := model.manifest.detector) is None:
            return None
        exact = next(name for name in PRECISIONS if name in about.variants)
        if precision not in about.variants or about.variants[precision].rejected:
            precision = exact
        variant, listed = about.variants[precision], list(at_precision(providers, precision).items())
        graph, *_ = map(model.file, variant.files)
        detector = cls(open_session(graph, listed, threads=threads), about)
        score = detector.best_score(Image.fromarray(model.arrays(PROBES)["pixels"][0]))
        if abs(score - variant.parity["probe_score"]) <= PROBE_ERROR:
            return detector
        fault = f"The {precision} detector gives wrong scores on this device."
        if precision == exact:
            raise DeviceError(f"{fault} Export the model again with fp32, or run `t3a doctor`.")
        log.warning("%s Using %s.", fault, exact)
        return cls.open(model, exact, providers, threads)

    def __call__(self, image: Image.Image, region: Box = WHOLE) -> list[Detection]:
        """Return what it finds, the likeliest first. `image` shows that `region` of a frame."""
        rows, filled = self._rows(image)
        if not np.isfinite(rows).all():
            raise FrameError("the detector gave numbers that are not finite for this frame; try the precision fp32")
        found = []
        for x1, y1, x2, y2, score, role in sorted(rows[rows[:, 4] >= self.about.least].tolist(), key=lambda r: -r[4]):
            box = Box(x1, y1, x2 - x1, y2 - y1).within(filled).clipped()
            if box.width > 0 and box.height > 0 and role in range(len(FOUND)):
                found.append(Detection(box.out_of(region), FOUND[int(role)], round(min(score, 1.0), 4)))
        return found

    def best_score(self, image: Image.Image) -> float:
        """Unlike the order and the roles of the rows, it hardly changes with rounding."""
        return float(self._rows(image)[0][:, 4].max(initial=0))

    def _rows(self, image: Image.Image) -> tuple[np.ndarray, Box]:
        """Also returns the part of the input that the picture fills."""
        (height, width), size = self.about.size, self.about.size[::-1]
        if self.about.letterbox:
            scale = min(width / image.width, height / image.height)
            size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
        left, top, canvas = (width - size[0]) // 2, (height - size[1]) // 2, Image.new("RGB", (width, height), PADDING)
        canvas.paste(image.resize(size, Image.Resampling.BILINEAR), (left, top))
        try:
            rows = self._session.run([OUTPUT], {INPUT: np.asarray(canvas)[None]})[0]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise DeviceError(f"onnxruntime failed in the detector: {error}") from error
        return rows.reshape(-1, 6), Box(left / width, top / height, size[0] / width, size[1] / height)
