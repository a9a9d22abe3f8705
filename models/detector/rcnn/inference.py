"""Changes that make a trained network quicker, and fit for inference only."""

import math
from functools import cached_property

import torch
from torch import Tensor, nn

from ....analysis.errors import present

# Lavin and Gray's F(4 x 4, 3 x 3), from "Fast Algorithms for Convolutional Neural Networks".
_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_FILTER = (
    torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_OUTPUT = torch.tensor(
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
_SQUARES_AT_ONCE = 128  # so many stay in the processor's cache


def optimise_for_inference(module: nn.Module) -> None:
    """Change the module in place. Its results stay the same, but for rounding."""
    _fold_batch_norms(module.eval())
    for parent in list(module.get_submodule("backbone").modules()):
        for name, child in list(parent.named_children()):
            if (
                isinstance(child, nn.Conv2d)
                and child.bias is not None
                and child.groups == 1
                and (child.kernel_size, child.stride, child.padding) == ((3, 3), (1, 1), (1, 1))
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
    """A 3 x 3 convolution with a quarter of the multiplications: up to twice as quick with AVX2.

    With wider vectors, 16 bits or several threads to a tile, the plain one is quicker.
    """

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.plain = plain

    @cached_property
    def filters(self) -> Tensor:
        """A matrix from channels to channels for each of a square's 36 transformed values."""
        transformed = _FILTER @ self.plain.weight.detach() @ _FILTER.T
        return transformed.permute(2, 3, 1, 0).flatten(0, 1).contiguous()

    def forward(self, maps: Tensor) -> Tensor:
        if (
            maps.is_cpu
            and len(maps) == 1
            and torch.get_num_threads() == 1
            and not torch.is_autocast_enabled("cpu")
            and torch.backends.cpu.get_cpu_capability() == "AVX2"
        ):
            return self.convolved(maps)
        result: Tensor = self.plain(maps)
        return result

    @torch.no_grad()
    def convolved(self, maps: Tensor) -> Tensor:
        """Each 4 x 4 square of the result comes from a 6 x 6 square of the one image."""
        _, channels, height, width = maps.shape
        margins = 0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4
        padded = nn.functional.pad(maps[0].permute(1, 2, 0), margins)
        squares = padded.unfold(0, 6, 4).unfold(1, 6, 4).permute(3, 4, 0, 1, 2)
        rows, columns = squares.shape[2:4]
        result = torch.empty(rows, 4, columns, 4, self.plain.out_channels)
        step = math.ceil(_SQUARES_AT_ONCE / columns)
        for top in range(0, rows, step):
            some = squares[:, :, top : top + step]
            place = result[top : top + step]
            spread = _INPUT @ (_INPUT @ some.reshape(6, -1)).view(6, 6, -1)
            products = spread.view(36, -1, channels) @ self.filters
            gathered = _OUTPUT @ (_OUTPUT @ products.view(6, -1)).view(4, 6, -1)
            pixels = gathered.view(4, 4, len(place), columns, -1).permute(2, 0, 3, 1, 4)
            torch.add(pixels, present(self.plain.bias), out=place)
        return result.view(1, 4 * rows, 4 * columns, -1)[:, :height, :width].permute(0, 3, 1, 2)
