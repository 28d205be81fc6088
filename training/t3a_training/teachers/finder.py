"""Finds animals, people and vehicles with OWL-ViT (Minderer et al., 2022), an open-vocabulary detector.

Unlike the paper's, it sees a smaller picture in a camera's proportions, its queries are fixed, and its scores are
calibrated. It ends with Fast NMS (Bolya et al., 2019), so that a device has nothing left to do.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from t3a.base.progress import Progress, silent
from t3a.media import Picture
from t3a.media.box import Box, Detection
from t3a_training.compute import Compute
from t3a_training.teachers import hub
from t3a_training.teachers.cache import cached
from t3a_training.teachers.record import FINDER

SIZE = 448, 576  # height, width
MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
QUERIES = {
    "animal": ("an animal", "a mammal", "a bird", "a wild animal"),
    "person": ("a person",),
    "vehicle": ("a vehicle",),
}
SLOPE, EVEN = 1.2, -4.0  # a score is the sigmoid of SLOPE times OWL-ViT's logit above EVEN
THRESHOLD, LEAST = 0.75, 0.075  # see `t3a.model.manifest.Detecting`
FURTHER = 0.92  # the score that any box but the best needs, unless it is a person: below it lie stumps and logos
ROWS = 64
OVERLAP = 0.6  # two boxes are one if they share this much of the smaller or, if their roles differ, of the larger


class Finder(nn.Module):
    """Normalised (n, 3, *SIZE) -> (n, ROWS * 6): corners as shares of the picture, a score, and the role's index."""

    def __init__(self, name: str = FINDER) -> None:
        super().__init__()
        model, tokenizer = hub.load(name, "OwlViTForObjectDetection")
        self.vision, self.norm = model.owlvit.vision_model, model.layer_norm
        self.class_head, self.box_head = model.class_head, model.box_head
        grid = [side // self.vision.config.patch_size for side in SIZE]
        embeddings, count = self.vision.embeddings, grid[0] * grid[1] + 1
        positions = embeddings.interpolate_pos_encoding(torch.empty(1, count, embeddings.embed_dim), *SIZE)
        embeddings.position_embedding = nn.Embedding.from_pretrained(positions[0])
        embeddings.position_ids = torch.arange(count)[None]
        self.box_bias = nn.Buffer(model.compute_box_bias(*grid))
        texts = [f"a photo of {text}" for own in QUERIES.values() for text in own]
        words = model.owlvit.text_model(**tokenizer(texts, padding=True, return_tensors="pt")).pooler_output
        self.queries = nn.Buffer(functional.normalize(model.owlvit.text_projection(words)).T.contiguous())
        self.later = nn.Buffer(torch.ones(ROWS, ROWS).triu(1))

    def cells(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each cell's corners (n, cells, 4), and OWL-ViT's logit for each role (n, cells, 3)."""
        tokens = self.vision.post_layernorm(self.vision(pixel_values=images).last_hidden_state)
        with torch.autocast(images.device.type, enabled=False):
            cells, head = self.norm(tokens[:, 1:].float() * tokens[:, :1].float()), self.class_head
            likeness = functional.normalize(head.dense0(cells), dim=2) @ self.queries
            logits = (likeness + head.logit_shift(cells)) * (functional.elu(head.logit_scale(cells)) + 1)
            parts = logits.split([len(own) for own in QUERIES.values()], 2)
            centres, sides = (self.box_head(cells) + self.box_bias).sigmoid().split(2, 2)
        return torch.cat([centres - sides / 2, centres + sides / 2], 2), torch.stack([one.amax(2) for one in parts], 2)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        corners, logits = self.cells(images)
        scores, roles = (SLOPE * (logits - EVEN)).sigmoid().max(2)
        rows = torch.cat([corners, scores[..., None], roles[..., None].float()], 2)
        return self._distinct(rows.gather(1, scores.topk(ROWS).indices[..., None].expand(-1, -1, 6))).flatten(1)

    def _distinct(self, rows: torch.Tensor) -> torch.Tensor:
        """Of rows (n, ROWS, 6), the likeliest first, zero the scores of those that repeat another or are faint."""
        starts, ends, scores, roles = rows.split([2, 2, 1, 1], 2)
        shared = (ends[:, None].minimum(ends[:, :, None]) - starts[:, None].maximum(starts[:, :, None])).clamp_min(0)
        areas = (ends - starts)[..., 0] * (ends - starts)[..., 1]
        smaller, larger = areas[:, None].minimum(areas[:, :, None]), areas[:, None].maximum(areas[:, :, None])
        overlaps = shared[..., 0] * shared[..., 1] / smaller.where(roles == roles.mT, larger).clamp_min(1e-4)
        kept = (overlaps * self.later).amax(1) < OVERLAP
        believed = (scores >= scores[:, :1].clamp_max(FURTHER)) | (roles == list(QUERIES).index("person"))
        return torch.cat([starts, ends, scores * (kept[..., None] & believed), roles], 2)


def find_boxes(
    paths: Sequence[Path], folder: Path, compute: Compute, progress: Progress = silent, *, name: str = FINDER
) -> dict[Path, tuple[Detection, ...]]:
    """Return each readable picture's boxes, the likeliest first, however unlikely. `folder` keeps them."""
    compute, finder = compute.for_inference(), cache(lambda: Finder(name).to(compute.device))

    def work(pictures: dict[Path, Picture]) -> torch.Tensor:
        module = finder()
        pixels = torch.from_numpy(np.stack([one.pixels for one in pictures.values()])).to(compute.device)
        images = (pixels / 255 - pixels.new_tensor(MEAN, dtype=torch.float32)) / torch.tensor(STD).to(compute.device)
        with torch.no_grad(), compute.autocast():
            return module(images.permute(0, 3, 1, 2)).cpu()

    found = cached(paths, SIZE, work, folder, "finding animals", progress, about=lambda path: name)
    return {
        path: tuple(
            Detection(Box(x1, y1, x2 - x1, y2 - y1).clipped(), list(QUERIES)[int(role)], score)
            for x1, y1, x2, y2, score, role in rows.view(-1, 6).tolist()
            if score
        )
        for path, rows in found.items()
    }
