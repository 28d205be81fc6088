"""PyTorch as users write it: Pillow, torchvision's transforms and a DataLoader. It does not adapt."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import transforms

from benchmarks.speed.job import MEAN, SIZE, STD, photos_in, seconds, typical_seconds

Classify = Callable[[torch.Tensor], list[int]]


class Photos(torch.utils.data.Dataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.transform = transforms.Compose(
            [transforms.Resize(SIZE), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def _classifier(home: str, device: str, form: str) -> Classify:
    """`form` is "eager", "channels-last" or "compiled". The last two use bf16 where the processor has it."""
    weights = torch.load(Path(home, "classifier.pt"), weights_only=True)
    model = timm.create_model(Path(home).name, num_classes=len(weights["fc.bias"]))
    model.load_state_dict(weights)
    dtype = torch.float16 if device == "cuda" else torch.bfloat16 if form != "eager" and has_bf16() else torch.float32
    layout = torch.contiguous_format if form == "eager" else torch.channels_last
    model = model.eval().to(device, dtype, memory_format=layout)  # type: ignore[call-overload]
    torch.backends.cudnn.benchmark = True
    network = torch.compile(model, options={"freezing": True}, dynamic=False) if form == "compiled" else model

    @torch.no_grad()
    def classify(images: torch.Tensor) -> list[int]:
        return network(images.to(device, dtype, memory_format=layout, non_blocking=True)).argmax(1).tolist()

    return classify


def has_bf16() -> bool:
    """In hardware. PyTorch also claims it on any AVX-512, where it is emulated at half the speed of fp32."""
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def _run(classify: Classify, photos: str, device: str, batch: int, workers: int) -> dict:
    paths = photos_in(photos)
    batch = min(batch, len(paths))
    paths = paths[: len(paths) // batch * batch]  # a last, smaller batch would be compiled anew
    classify(torch.zeros(batch, 3, *SIZE))
    loader = torch.utils.data.DataLoader(Photos(paths), batch, num_workers=workers, pin_memory=device == "cuda")
    return {"photos": len(paths), "loop": seconds(lambda: [classify(images) for images in loader])}


def classify_photos(home: str, photos: str, device: str, form: str, batch: int, workers: int) -> dict:
    return _run(_classifier(home, device, form), photos, device, batch, workers) | {"bf16": has_bf16()}


def try_settings(home: str, photos: str, device: str, settings: list[list[int]]) -> dict:
    """The rate of each (batch, workers)."""
    classify = _classifier(home, device, "eager")
    runs = [_run(classify, photos, device, *setting) for setting in settings]
    return {"rates": [[*setting, run["photos"] / run["loop"]] for setting, run in zip(settings, runs, strict=True)]}


def classify_frames(home: str, device: str, batches: list[int], times: int) -> dict:
    """Seconds for each batch of decoded frames, from uint8 on the host to labels on the host."""
    classify = _classifier(home, device, "eager")
    frames = np.load(Path(home, "frames.npy"))
    mean, std = (255 * torch.tensor(values, device=device).view(3, 1, 1) for values in (MEAN, STD))

    def step(pixels: np.ndarray) -> None:
        classify((torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) - mean) / std)

    return {
        str(batch): typical_seconds(partial(step, frames[np.arange(batch) % len(frames)]), times) for batch in batches
    }
