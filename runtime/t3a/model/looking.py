"""How a model looks at a picture. Training, export and the device all do it here, so that they cannot differ.

In a model of two looks, the first graph gives a look's features, then five numbers for each cell of its feature map:
the chance that the subject is there, and the centre, width and height that the cell expects of its box. A second look
of the same size runs that graph again. One of another size has its own graph, which gives features alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from t3a.adjusters.products import product
from t3a.base.errors import FrameError
from t3a.media import Fit, Picture, View
from t3a.media.box import Box

CELL = 5
VOTERS = 32  # the likeliest cells
NOT_FINITE = "the model gave features that are not finite for this frame; try the precision fp32"


class Seen(NamedTuple):
    box: Box
    features: np.ndarray  # float32 (d,): with two looks, the whole picture's and then the box's
    view: View  # the last look


class Shortcut(NamedTuple):
    """Spares a surely empty frame its second look: one whose first look's features pass every row's test."""

    weight: np.ndarray  # float32 (tests, d / 2)
    bias: np.ndarray  # float32 (tests,)
    second: np.ndarray  # float32 (d / 2,): an empty frame's usual second look, which stands in

    def applies(self, first: np.ndarray) -> bool:
        return bool((product(self.weight, first) + self.bias).min() > 0)


def graph_widths(fit: Fit, features: int, cells: int) -> dict[tuple[int, int], int]:
    """The length of each graph's output, by the size of its pictures, in a model whose head reads `features`."""
    first = {fit.size: features // 2 + CELL * cells if cells else features}
    return first | {fit.part_size: features // 2} if fit.part_size else first


def look(
    picture: Picture,
    graph: Callable[[np.ndarray], np.ndarray],
    cells: int,
    boxes: Sequence[Box] | None = None,
    shortcut: Shortcut | None = None,
) -> list[Seen]:
    """Look at each of `boxes` or, without any, where the model chooses. `cells` is 0 for a model of one look.

    `graph` takes uint8 (n, height, width, 3) to float32 (n, outputs), at either look's size.
    """
    if not cells and boxes is None:
        return [Seen(picture.region, graph(picture.pixels[None])[0], picture)]
    whole = np.empty(0, np.float32)
    if cells:
        whole, votes = np.split(graph(picture.pixels[None])[0], [-CELL * cells])
        if boxes is None and shortcut and shortcut.applies(whole):
            return [Seen(picture.region, np.concatenate([whole, shortcut.second]), picture)]
        boxes = [locate(votes.reshape(cells, CELL)).out_of(picture.region)] if boxes is None else boxes
    assert boxes is not None
    return [
        Seen(box, np.concatenate([whole, graph(view.pixels[None])[0, : len(whole) or None]]), view)
        for box, view in zip(boxes, picture.parts(boxes), strict=True)
    ]


def locate(votes: np.ndarray) -> Box:
    """The box on which most of the chance agrees, from (cells, 5). An average of all would fall between two animals."""
    if not np.isfinite(votes).all():
        raise FrameError(NOT_FINITE)
    votes = votes[np.argsort(-votes[:, 0], kind="stable")[:VOTERS]].astype(np.float64)
    chances, centres, sides = votes[:, 0].clip(1e-9), votes[:, 1:3], votes[:, 3:].clip(1e-3)
    support = chances * np.exp(-2 * (((centres - centres[:, None]) / sides[:, None]) ** 2).sum(2))
    weights = support[(chances * support.sum(1)).argmax()]
    x, y, width, height = ((weights[:, None] * np.hstack([centres, sides])).sum(0) / weights.sum()).tolist()
    return Box(min(max(x, 0), 1) - width / 2, min(max(y, 0), 1) - height / 2, width, height).clipped()
