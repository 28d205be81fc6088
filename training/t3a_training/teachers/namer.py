"""Names an animal with an image-text model, by default SigLIP 2 (Tschannen et al., 2025): names are a linear head."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from t3a.base.errors import InputError
from t3a.base.names import fold
from t3a.base.progress import Progress
from t3a_training.backbones import Backbone, create_featurizer
from t3a_training.compute import Compute
from t3a_training.config import Options
from t3a_training.teachers import hub

PROMPTS = (
    "a camera trap photo of {} at night.",
    "a blurry camera trap photo of {}.",
    "a photo of {}.",
    "{}",
)
EMPTY_PROMPTS = [
    prompt.format(scene) for prompt in PROMPTS[:3] for scene in ("an empty scene", "vegetation", "the ground", "rocks")
]
TEXTS = 16  # in a batch


class Namer(nn.Module):
    """Normalised (n, 3, height, width) -> (n, d): the image-text model's features, then those of a second network.

    That one, the student, sees differently, and so can learn more from the names than they know themselves.
    """

    def __init__(self, name: str, student: str) -> None:
        super().__init__()
        model, self._tokenizer = hub.load(name, "AutoModel")
        try:
            steps = json.loads(Path(hub.fetch(name), "preprocessor_config.json").read_bytes())
            self.vision, self.projection = model.vision_model, getattr(model, "visual_projection", nn.Identity())
            self._text = (model.text_model, getattr(model, "text_projection", nn.Identity()))  # a tuple stays out
            self._length = model.text_model.config.max_position_embeddings
            side, self.scale = self.vision.config.image_size, float(model.logit_scale.exp())
            mean, std = (torch.tensor(steps[key]).view(3, 1, 1) for key in ("image_mean", "image_std"))
        except (AttributeError, KeyError, OSError) as error:
            raise InputError(f"{name} is not an image-text model such as SigLIP or CLIP: {error}") from error
        self.student, backbone = create_featurizer(Options(backbone=student, image_size=side))
        self.backbone: Backbone = backbone
        self.gain = nn.Buffer(torch.tensor(backbone.std).view(3, 1, 1) / std)
        self.offset = nn.Buffer((torch.tensor(backbone.mean).view(3, 1, 1) - mean) / std)
        self.eval().requires_grad_(False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        seen = self.projection(self.vision(pixel_values=images * self.gain + self.offset).pooler_output)
        return torch.cat([functional.normalize(seen.float()), functional.normalize(self.student(images).float())], 1)

    def embed(self, texts: Sequence[str], compute: Compute, progress: Progress) -> torch.Tensor:
        """Return (texts, width), of unit length. `scale` times their products with the first features are logits."""
        encoder, projection = (part.to(compute.device) for part in self._text)
        rows = []
        for start in range(0, len(texts), TEXTS):
            batch = list(texts[start : start + TEXTS])
            tokens = self._tokenizer(batch, padding="max_length", max_length=self._length, truncation=True)["input_ids"]
            with torch.no_grad(), compute.autocast():
                rows.append(
                    projection(encoder(torch.tensor(tokens, device=compute.device)).pooler_output).float().cpu()
                )
            progress("reading names", start + len(batch), len(texts))
        return functional.normalize(torch.cat(rows))


def prompts(name: str, forms: Sequence[str]) -> list[str]:
    words = fold(name.replace("_", " "))
    return [prompt.format(f"{'an' if words[0] in 'aeiou' else 'a'} {words}") for prompt in forms]
