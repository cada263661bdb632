"""Dense networks as plain arrays, and their forward pass.

Batch normalization and the scaling of inputs are folded into the weights when a network is
exported, so a layer is a product, a bias and an activation.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tunneling.arrays import Floats, Ints, kernel


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    TANH = 2
    SOFTMAX = 3


class Network(NamedTuple):
    #: Layer after layer: the biases, then one row of weights for each input.
    weights: Floats
    #: A row a layer: inputs, outputs, ``Activation``.
    layers: Ints

    @classmethod
    def of(cls, layers: Sequence[tuple[Floats, Floats, Activation]]) -> "Network":
        """From each layer's weights (inputs × outputs), biases and activation."""
        return cls(
            np.concatenate([np.append(biases, weights) for weights, biases, _ in layers]),
            np.array([(*weights.shape, kind) for weights, _, kind in layers], dtype=np.int64),
        )

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> "Network":
        return cls(arrays[f"{name}.weights"], arrays[f"{name}.layers"])

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """For ``Model.arrays``."""
        return {f"{name}.weights": self.weights, f"{name}.layers": self.layers}

    def predict(self, inputs: Floats) -> Floats:
        """A row of outputs for each row of inputs."""
        return _predict(self.weights, self.layers, np.ascontiguousarray(inputs, dtype=np.float64))


@kernel
def workspace(layers: Ints) -> Floats:
    """Room for ``forward``, to be made once outside a loop."""
    return np.empty((2, layers[:, :2].max()))


@kernel
def forward(weights: Floats, layers: Ints, inputs: Floats, room: Floats) -> Floats:
    """The outputs for one row, as a view of ``room`` that the next call overwrites."""
    below, above = room[0], room[1]
    for unit in range(len(inputs)):
        below[unit] = inputs[unit]
    at = 0
    for layer in range(len(layers)):
        width, activation = layers[layer, 1], layers[layer, 2]
        for unit in range(width):
            above[unit] = weights[at + unit]
        at += width
        # Adding whole rows vectorizes without reordering any sum, and skips what ReLU zeroed.
        for source in range(layers[layer, 0]):
            value = below[source]
            if value != 0.0:
                row = weights[at : at + width]
                for unit in range(width):
                    above[unit] += value * row[unit]
            at += width
        if activation == Activation.RELU:
            for unit in range(width):
                above[unit] = 0.0 if above[unit] < 0.0 else above[unit]
        elif activation == Activation.TANH:
            for unit in range(width):
                above[unit] = np.tanh(above[unit])
        elif activation == Activation.SOFTMAX:
            softmax(above[:width])
        below, above = above, below
    outputs: Floats = below[: layers[-1, 1]]
    return outputs


@kernel
def softmax(scores: Floats) -> None:
    """Turn scores into probabilities, in place."""
    top, total = -np.inf, 0.0
    for score in scores:
        top = max(top, score)
    for place in range(len(scores)):
        scores[place] = np.exp(scores[place] - top)
        total += scores[place]
    for place in range(len(scores)):
        scores[place] /= total


@kernel
def _predict(weights: Floats, layers: Ints, inputs: Floats) -> Floats:
    outputs, room = np.empty((len(inputs), layers[-1, 1])), workspace(layers)
    for row in range(len(inputs)):
        for unit, value in enumerate(forward(weights, layers, inputs[row], room)):
            outputs[row, unit] = value
    return outputs
