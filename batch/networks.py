"""Training dense networks with torch, and exporting them for ``tunneling.networks``."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tunneling.arrays import Floats, Ints
from tunneling.networks import Activation, Network

_ACTIVATIONS = {nn.ReLU: Activation.RELU, nn.Tanh: Activation.TANH, nn.Softmax: Activation.SOFTMAX}


def dense(widths: Sequence[int], seed: int) -> nn.Sequential:
    """The first paper's shape, from inputs to outputs: each hidden layer is linear, batch
    normalization, ReLU. The last layer is linear; append an activation where one is wanted."""
    torch.manual_seed(seed)
    network = nn.Sequential()
    for inputs, outputs in pairwise(widths[:-1]):
        network.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()])
    return network.append(nn.Linear(widths[-2], widths[-1]))


def train(
    network: nn.Sequential,
    inputs: Floats,
    targets: Floats | Ints,
    *,
    loss: Callable[[Tensor, Tensor], Tensor],
    optimizer: torch.optim.Optimizer,
    epochs: int,
    batch_size: int,
    seed: int,
) -> list[float]:
    """Train on shuffled batches, and return each epoch's mean loss. Needs two rows or more."""
    rows = torch.tensor(inputs, dtype=torch.float32)
    wanted = torch.tensor(targets, dtype=torch.float32 if targets.dtype.kind == "f" else None)
    shuffle = torch.Generator().manual_seed(seed)
    # Batches of even size: batch normalization fails on a last batch of one row.
    batches = -(-len(rows) // batch_size)
    curve = []
    network.train()
    for _ in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(rows), generator=shuffle).tensor_split(batches):
            optimizer.zero_grad()
            error = loss(network(rows[batch]), wanted[batch])
            torch.autograd.backward(error)
            optimizer.step()
            total += error.item()
        curve.append(total / batches)
    network.eval()
    return curve


def export(
    modules: Iterable[nn.Module], center: Floats | float = 0.0, scale: Floats | float = 1.0
) -> Network:
    """A network that takes raw inputs, from modules trained on ``(inputs - center) / scale``."""
    layers: list[tuple[Floats, Floats, Activation]] = []
    for module in modules:
        if isinstance(module, nn.Linear):
            layers.append((_array(module.weight).T, _array(module.bias), Activation.NONE))
        elif isinstance(module, nn.BatchNorm1d):
            weights, biases, activation = layers.pop()
            gain = _array(module.weight) / np.sqrt(_array(module.running_var) + module.eps)
            biases = (biases - _array(module.running_mean)) * gain + _array(module.bias)
            layers.append((weights * gain, biases, activation))
        else:
            layers.append((*layers.pop()[:2], _ACTIVATIONS[type(module)]))
    weights, biases, activation = layers[0]
    weights = weights / np.reshape(scale, (-1, 1))
    layers[0] = (weights, biases - (np.reshape(center, (-1, 1)) * weights).sum(axis=0), activation)
    return Network.of(layers)


def _array(tensor: Tensor | None) -> Floats:
    assert tensor is not None
    return tensor.detach().numpy().astype(np.float64)
