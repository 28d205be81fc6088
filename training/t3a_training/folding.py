"""Folds batch norm into the convolutions before it, as the T3A paper's Tables 1 and 2 do before training."""

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights

from t3a.base.errors import InputError


@torch.no_grad()
def fold_batch_norm(network: nn.Module, size: tuple[int, int]) -> None:
    """Change `network` in place. Each convolution gains a bias, and each batch norm becomes an identity."""
    example = torch.randn(1, 3, *size, generator=torch.Generator().manual_seed(0))
    before, pairs = _convolutions_by_norm(network.eval(), example)
    for name, norm in list(network.named_modules()):
        if type(norm) is nn.BatchNorm2d and (conv := pairs.get(norm)) is not None:
            assert norm.running_mean is not None and norm.running_var is not None
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
            parent, _, child = name.rpartition(".")
            setattr(network.get_submodule(parent), child, nn.Identity())
    left = any(isinstance(part, nn.BatchNorm2d) for part in network.modules())
    if left or (network(example) - before).norm() > 1e-3 * before.norm():
        raise InputError(
            f"the batch norms of this {type(network).__name__} do not fold, as those of a ResNet do; "
            "use --batch-norm live"
        )


def _convolutions_by_norm(network: nn.Module, example: torch.Tensor) -> tuple[torch.Tensor, dict[nn.Module, nn.Conv2d]]:
    """Run the network, and see which convolution's output each batch norm reads."""
    written: list[tuple[nn.Conv2d, torch.Tensor]] = []
    pairs = {}

    def note(module: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            written[:] = [(module, output)]
        elif written and written[0][1] is inputs[0]:
            pairs[module] = written[0][0]

    watched = (part for part in network.modules() if isinstance(part, nn.Conv2d | nn.BatchNorm2d))
    hooks = [part.register_forward_hook(note) for part in watched]
    output = network(example)
    for hook in hooks:
        hook.remove()
    return output, pairs
