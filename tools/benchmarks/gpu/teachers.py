"""A model that was taught by names: the teachers at work on the device, then its featurizer and its detector there."""

import string
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from timm.models._hub import save_for_hf

from benchmarks.gpu.parity import features_of, scores_of
from t3a.base.errors import InputError
from t3a.media import prepare
from t3a.model import Preprocessing
from t3a.model.featurizer.likeness import relative_error
from t3a.sources.cards.scan import Source
from t3a_cli.checkup.doctor import Finding
from t3a_cli.checkup.process import isolated
from t3a_export.checkpoint import on_pixels
from t3a_export.exporting import export_model
from t3a_export.taught import read_taught
from t3a_training.teachers import finder, hub
from t3a_training.teachers.record import Course
from t3a_training.teachers.teaching import teach

FRAMES = 24
LARGEST_ERROR = {"fp32": 1e-3, "fp16": 5e-2}


def small_teachers(folder: Path) -> dict[str, str]:
    """Write the three networks of a `Course` in their real architectures, but tiny, and with random weights."""
    import transformers
    from tokenizers import Tokenizer, models

    torch.manual_seed(0)
    letters = {letter: at for at, letter in enumerate(["_", *string.ascii_lowercase])}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE(letters, [])), pad_token="_")
    tower = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = tower | {"vocab_size": len(letters), "max_position_embeddings": 48}
    owl = transformers.OwlViTConfig(text_config=text, vision_config=tower | {"image_size": 64}, projection_dim=16)
    siglip = transformers.SiglipConfig(text_config=text, vision_config=tower | {"image_size": 32})
    networks = {"finder": transformers.OwlViTForObjectDetection(owl), "namer": transformers.SiglipModel(siglip)}
    for name, network in networks.items():
        for weight in network.parameters():
            if weight.ndim > 1:
                torch.nn.init.normal_(weight, std=0.5 * weight[0].numel() ** -0.5)
        network.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    (folder / "namer/preprocessor_config.json").write_text(
        '{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}'
    )
    save_for_hf(timm.create_model("test_resnet"), str(folder / "student"), safe_serialization=True)
    return {
        "finder": str(folder / "finder"),
        "namer": str(folder / "namer"),
        "student": f"local-dir:{folder / 'student'}",
    }


def check(pictures: Path, folder: Path, device: str, *, small: bool) -> Iterator[Finding]:
    course = Course(species=("zebra", "tiger"), sample=FRAMES)
    try:
        for name in () if small else (course.finder, course.namer):
            hub.fetch(name)
    except InputError as error:
        small = True
        yield Finding("teachers", "note", f"small random ones stand in, which cannot show an overflow at fp16: {error}")
    course = course.model_copy(update=small_teachers(folder) if small else {})
    paths = list(teach(Source.find(pictures), folder / "run", course, device=device).beliefs)
    yield Finding("teachers", "ok", f"labelled {len(paths)} pictures")
    model, network = (
        export_model(folder / "run", folder / "model", precisions=list(LARGEST_ERROR)),
        read_taught(folder / "run"),
    )
    assert network.reference
    pixels, wholes = (np.stack([prepare(path, size).pixels for path in paths]) for size in (model.size, finder.SIZE))
    detector = on_pixels(finder.Finder(course.finder), Preprocessing(finder.SIZE, finder.MEAN, finder.STD))
    expected, best = network.reference(pixels), detector(wholes).reshape(len(paths), -1, 6)[:, 0, 4]
    for precision, limit in LARGEST_ERROR.items():
        features, _ = isolated(features_of, model.folder, device, precision, (), [pixels])
        errors = {
            "names and student": max(map(relative_error, features, expected)),
            "detector": float(np.abs(isolated(scores_of, model.folder, device, precision, wholes) - best).max()),
        }
        for subject, worst in errors.items():
            text = f"the worst of {len(paths)} frames is {worst:.1e} from PyTorch at fp32; the limit is {limit:.0e}"
            yield Finding(f"{subject} at {precision}", "ok" if worst <= limit else "problem", text)
