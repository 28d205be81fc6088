"""Where a run computes, and at which precision."""

from collections.abc import Iterator, Sequence

import torch
from torch import nn

from t3a.base.errors import DeviceError, InputError
from t3a.data.labelled import Sample
from t3a_training.backbones import Backbone
from t3a_training.batches import plain_batches


class Compute:
    """A device, and the 16-bit type of its mixed precision, if any. Weights always stay in fp32."""

    def __init__(self, device: torch.device, half: torch.dtype | None = None) -> None:
        self.device, self.half = device, half
        # Small gradients underflow in fp16 unless the loss is scaled. bf16 has the range of fp32.
        self.scaler = torch.amp.GradScaler(device.type, enabled=half == torch.float16)

    @classmethod
    def choose(cls, device: str) -> "Compute":
        if device not in ("auto", "cuda", "cpu"):
            raise InputError(f"device is {device!r}; expected auto, cuda or cpu")
        if device != "cpu" and torch.cuda.is_available():
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(torch.device("cuda"), torch.bfloat16 if native else torch.float16)
        if device == "cuda":
            cause = (
                "finds no usable GPU; check the driver with nvidia-smi"
                if torch.version.cuda
                else "was built without CUDA; install a CUDA build of torch"
            )
            raise DeviceError(f"device is cuda, but PyTorch {torch.__version__} {cause}, or use --device cpu")
        return cls(torch.device("cpu"))

    def for_inference(self) -> "Compute":
        """For a frozen transformer, which bf16 makes twice as fast on a CPU that has instructions for it."""
        known: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # from torch 2.11
        native = self.device.type == "cpu" and (known.get("avx512_bf16") or known.get("amx_bf16"))
        return Compute(self.device, torch.bfloat16) if native else self

    def __str__(self) -> str:
        precision = f"mixed precision ({str(self.half).removeprefix('torch.')})" if self.half else "fp32"
        return f"{self.device.type}, {precision}"

    def place(self, module: nn.Module) -> None:
        module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.half, enabled=self.half is not None)

    def descend(self, loss: torch.Tensor, optimizer: torch.optim.Optimizer) -> None:
        """Take one step of `optimizer` against `loss`. No other parameter gets a gradient."""
        optimizer.zero_grad()
        own = [one for group in optimizer.param_groups for one in group["params"] if one.requires_grad]
        self.scaler.scale(loss).backward(inputs=own)
        self.step(optimizer)

    def step(self, optimizer: torch.optim.Optimizer) -> None:
        """Apply the gradients of losses that `scaler` scaled."""
        self.scaler.step(optimizer)
        self.scaler.update()

    def outputs(
        self, module: nn.Module, samples: Sequence[Sample], backbone: Backbone, batch: int | None = None
    ) -> Iterator[torch.Tensor]:
        """Pass `samples` through `module` in evaluation mode. Yields float32 batches on the CPU."""
        module.eval()
        for images in plain_batches(samples, backbone, self.device, batch):
            with torch.no_grad(), self.autocast():
                values = module(images)
            yield values.float().cpu()
