"""The oil palm study's MLP and 1D CNN: trained with torch, and stored as arrays like all others."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .predictors import CNN_POOL, Predictor
from .problem import Problem

_DROPOUT = 0.3
_RATE = 1e-3
_STEPS = 600
_FILTERS = 16
_KERNEL = 11
_DENSE = 64


def fit_mlp(problem: Problem, width: int, depth: int, epochs: int, batch: int) -> Predictor:
    """Sigmoid layers with dropout. `epochs` of 0 means a fixed, modest number of steps."""
    rng = torch.Generator().manual_seed(problem.seed)  # folds run in threads, so none is shared
    layers = _layers([problem.rows.shape[1], *[width] * depth, problem.classes], rng)

    def forward(rows: Tensor) -> Tensor:
        for weights, bias in layers[:-1]:
            rows = _dropped(torch.sigmoid(rows @ weights + bias), rng)
        last, last_bias = layers[-1]
        return rows @ last + last_bias

    _train(forward, layers, problem, epochs, batch, rng)
    return Predictor("layers", _arrays(layers) | {"sigmoid": np.array(1)})


def fit_cnn(problem: Problem, epochs: int, batch: int) -> Predictor:
    """One convolution along the spectrum, max pooling and a dense layer."""
    rng = torch.Generator().manual_seed(problem.seed)
    bands = problem.rows.shape[1]
    kernel = min(_KERNEL, max(1, bands - CNN_POOL + 1))
    pooled = math.ceil((bands - kernel + 1) / CNN_POOL)
    layers = _layers([kernel, _FILTERS], rng)
    layers += _layers([pooled * _FILTERS, _DENSE, problem.classes], rng)

    def forward(rows: Tensor) -> Tensor:
        (filters, shift), (weights, bias), (last, last_bias) = layers
        maps = functional.conv1d(rows[:, None], filters.T[:, None], shift)
        maps = functional.max_pool1d(maps, CNN_POOL, ceil_mode=True).relu().transpose(1, 2)
        hidden = (maps.flatten(1) @ weights + bias).relu()
        return _dropped(hidden, rng) @ last + last_bias

    _train(forward, layers, problem, epochs, batch, rng)
    return Predictor("convolution", _arrays(layers))


Layers = list[tuple[Tensor, Tensor]]


def _layers(sizes: list[int], rng: torch.Generator) -> Layers:
    layers = []
    for inputs, outputs in pairwise(sizes):
        weights = torch.nn.init.xavier_uniform_(torch.empty(inputs, outputs), generator=rng)
        layers.append((weights.requires_grad_(), torch.zeros(outputs, requires_grad=True)))
    return layers


def _dropped(values: Tensor, rng: torch.Generator) -> Tensor:
    return values * (torch.rand(values.shape, generator=rng) > _DROPOUT) / (1 - _DROPOUT)


def _train(
    forward: Callable[[Tensor], Tensor],
    layers: Layers,
    problem: Problem,
    epochs: int,
    batch: int,
    rng: torch.Generator,
) -> None:
    rows = torch.tensor(problem.rows, dtype=torch.float32)
    target = torch.tensor(problem.target)
    weights = torch.tensor(problem.weights, dtype=torch.float32)
    optimiser = torch.optim.Adam([part for layer in layers for part in layer], _RATE, fused=True)
    steps_per_epoch = math.ceil(len(rows) / batch)
    for _ in range(epochs or math.ceil(_STEPS / steps_per_epoch)):
        for some in torch.split(torch.randperm(len(rows), generator=rng), batch):
            losses = functional.cross_entropy(forward(rows[some]), target[some], reduction="none")
            optimiser.zero_grad()
            (losses * weights[some]).mean().backward()  # type: ignore[no-untyped-call]
            optimiser.step()


def _arrays(layers: Layers) -> dict[str, np.ndarray]:
    return {
        f"{name}{number}": part.detach().numpy()
        for number, layer in enumerate(layers)
        for name, part in zip(("weights", "bias"), layer, strict=True)
    }
