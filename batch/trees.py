"""Fitted scikit-learn tree ensembles as ``tunneling.trees.Trees``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunneling.arrays import Flags, Floats
from tunneling.trees import Trees

#: Of one tree, a node each: is a leaf, feature, left, right, missing goes left, threshold, values.
_Tree = tuple[Flags, NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], Floats, Floats]


def export_forest(forest: Any) -> Trees:
    """A random forest or extra trees. Outputs equal ``predict_proba``, or else ``predict``."""
    trees = [
        (
            tree.children_left < 0,
            tree.feature,
            tree.children_left,
            tree.children_right,
            tree.missing_go_to_left,
            _for_doubles(tree.threshold),
            tree.value.reshape(tree.node_count, -1) / len(forest.estimators_),
        )
        for tree in (each.tree_ for each in forest.estimators_)
    ]
    return _join(trees, np.zeros(trees[0][-1].shape[1]))


def export_boosting(boosting: Any) -> Trees:
    """Histogram gradient boosting on numeric features.

    Outputs equal a regressor's ``predict``, or a classifier's ``decision_function``. The library
    has no public view of these trees, so a test holds the export to it.
    """
    base = np.ravel(boosting._baseline_prediction).astype(np.float64)
    trees = [
        (
            nodes["is_leaf"].astype(bool),
            nodes["feature_idx"],
            nodes["left"],
            nodes["right"],
            nodes["missing_go_to_left"],
            nodes["num_threshold"],
            np.outer(nodes["value"], np.eye(len(base))[output]),
        )
        for stage in boosting._predictors
        for output, nodes in enumerate(each.nodes for each in stage)
    ]
    return _join(trees, base)


def _for_doubles(thresholds: Floats) -> Floats:
    """Forests round a value to single precision first. These split it the same, unrounded."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


def _join(trees: list[_Tree], base: Floats) -> Trees:
    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    is_leaf, feature, left, right, missing_left, thresholds, values = (
        np.concatenate(parts) for parts in zip(*trees, strict=True)
    )
    left, right = (side.astype(np.int64) + np.repeat(roots, sizes) for side in (left, right))
    missing = np.where(missing_left, left, right)
    nodes = np.column_stack([feature, left, right, missing, np.cumsum(is_leaf) - is_leaf])
    nodes[is_leaf, 0] = 0
    nodes[is_leaf, 1:4] = np.flatnonzero(is_leaf)[:, None]
    return Trees(
        roots.astype(np.uint32), nodes.astype(np.uint32), thresholds, values[is_leaf], base
    )
