"""Tree ensembles as arrays: forests, extra trees and gradient boosting alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tunneling.arrays import Floats, kernel


class Trees(NamedTuple):
    """An ensemble whose outputs are ``base`` plus the values of the leaves that a row reaches."""

    #: The first node of each tree.
    roots: NDArray[np.int32]
    #: One line a node: the feature it tests (-1 in a leaf), then the nodes for a value at or
    #: below the threshold, above it, and missing. In a leaf, the second is its line of ``leaves``.
    nodes: NDArray[np.int32]
    thresholds: Floats
    #: One line a leaf and one column an output.
    leaves: Floats
    base: Floats

    def predict(self, features: Floats) -> Floats:
        """One line of outputs for each line of features. NaN is a missing value."""
        return _predict(*self, np.ascontiguousarray(features, dtype=np.float64))

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """Entries for ``Model.arrays``."""
        return {f"{name}.{field}": array for field, array in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> "Trees":
        """Shares the arrays, without a copy."""
        return cls(*(arrays[f"{name}.{field}"] for field in cls._fields))


@kernel
def _predict(
    roots: NDArray[np.int32],
    nodes: NDArray[np.int32],
    thresholds: Floats,
    leaves: Floats,
    base: Floats,
    features: Floats,
) -> Floats:
    outputs = np.empty((len(features), len(base)))
    # A run of rows goes through one tree at a time, so that the tree stays in the cache.
    for start in range(0, len(features), 256):
        rows = range(start, min(start + 256, len(features)))
        for row in rows:
            for output in range(len(base)):
                outputs[row, output] = base[output]
        for root in roots:
            for row in rows:
                node = root
                while nodes[node, 0] >= 0:
                    value = features[row, nodes[node, 0]]
                    node = nodes[node, 1 + (value > thresholds[node]) + 2 * (value != value)]
                for output in range(len(base)):
                    outputs[row, output] += leaves[nodes[node, 1], output]
    return outputs
