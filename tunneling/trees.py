"""Tree ensembles as arrays: forests, extra trees and gradient boosting alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tunneling.arrays import Floats, kernel


class Trees(NamedTuple):
    """An ensemble whose outputs are ``base`` plus the values of the leaves that a row reaches."""

    #: The first node of each tree.
    roots: NDArray[np.uint32]
    #: One line a node: the feature it tests; the next node for a value at or below the threshold,
    #: above it, and missing; and its line of ``leaves``. A leaf leads to itself.
    nodes: NDArray[np.uint32]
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
    roots: NDArray[np.uint32],
    nodes: NDArray[np.uint32],
    thresholds: Floats,
    leaves: Floats,
    base: Floats,
    features: Floats,
) -> Floats:
    outputs = np.empty((len(features), len(base)))
    for row in range(len(features)):
        for output in range(len(base)):
            outputs[row, output] = base[output]
    # A run of rows steps down a tree together: the processor overlaps their steps, and has no
    # branch to guess. Rows that have reached a leaf drop out of ``going``.
    at, going = np.empty(128, np.uint32), np.empty(128, np.uint32)
    for start in range(0, len(features), len(at)):
        run, sums = features[start : start + len(at)], outputs[start : start + len(at)]
        for root in roots:
            for row in range(len(run)):
                at[row], going[row] = root, row
            count = np.uint64(len(run))
            while count:
                left = np.uint64(0)
                for place in range(count):
                    line = going[place]
                    node = at[line]
                    value = run[line, nodes[node, 0]]
                    way = np.uint32(1 + (value > thresholds[node]) + 2 * (value != value))
                    at[line] = node = nodes[node, way]
                    going[left] = line
                    left += np.uint64(nodes[node, 1] != node)
                count = left
            for output in range(len(base)):
                for row in range(len(run)):
                    sums[row, output] += leaves[nodes[at[row], 4], output]
    return outputs
