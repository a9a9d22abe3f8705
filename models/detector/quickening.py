"""Changes that make a trained network quicker, and fit for inference only."""

import torch
from torch import Tensor, nn


def quicken(module: nn.Module) -> None:
    _fold_batch_norms(module.eval())
    for parent in list(module.get_submodule("backbone").modules()):
        for name, child in list(parent.named_children()):
            if (
                isinstance(child, nn.Conv2d)
                and child.bias is not None
                and child.groups == 1
                and (child.kernel_size, child.stride) == ((3, 3), (1, 1))
            ):
                setattr(parent, name, _Winograd(child))


def _fold_batch_norms(module: nn.Module) -> None:
    """Merge each batch norm into the convolution before it."""
    previous = ""
    for name, child in list(module.named_children()):
        before = getattr(module, previous, None)
        if isinstance(child, nn.BatchNorm2d) and isinstance(before, nn.Conv2d):
            setattr(module, previous, nn.utils.fuse_conv_bn_eval(before, child))
            setattr(module, name, nn.Identity())
        else:
            _fold_batch_norms(child)
        previous = name


class _Winograd(nn.Module):
    """A 3 x 3 convolution with fewer multiplications: up to twice as quick on an AVX2 processor.

    With wider vectors, 16 bits or several threads to a tile, the plain one is quicker.
    """

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.plain, self.filters = plain, plain.weight.detach().contiguous()

    def forward(self, maps: Tensor) -> Tensor:
        if (
            maps.is_cpu
            and len(maps) == 1
            and torch.get_num_threads() == 1
            and not torch.is_autocast_enabled("cpu")
            and torch.backends.cpu.get_cpu_capability() == "AVX2"
            and torch.backends.nnpack.is_available()  # type: ignore[no-untyped-call]
        ):
            return torch._nnpack_spatial_convolution(
                maps.contiguous(), self.filters, self.plain.bias, [1, 1]
            )
        result: Tensor = self.plain(maps)
        return result
