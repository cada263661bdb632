"""The GEC network of doi:10.3390/app131810026, sections 2.2 and 4.1."""

from dataclasses import replace

import numpy as np
import torch
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from batch import networks
from batch.gec.lesson import Lesson
from tunneling.arrays import Flags, Ints
from tunneling.cleaning import learnable
from tunneling.gec.learned import Reader
from tunneling.gec.response import NOW

CHANNELS = 20
HIDDEN = (30, 60, 90, 60, 30, 10)
EPOCHS, BATCH_SIZE, LEARNING_RATE = 35, 5_000, 0.001
#: The paper's 121,000 training rows make this many batches. On a smaller drive the batches shrink
#: instead of their number, since the network learns nothing in 35 steps.
_BATCHES = 24
_LEAST_BATCH = 32


def choose_channels(lesson: Lesson, seed: int) -> Ints:
    """The station values that a decision tree finds most telling, best first."""
    usable = np.flatnonzero(lesson.usable)
    tree = DecisionTreeClassifier(max_depth=12, random_state=seed)
    tree.fit(lesson.features[lesson.mapped, NOW][:, usable], lesson.gec[lesson.mapped])
    chosen: Ints = usable[np.argsort(-tree.feature_importances_, kind="stable")[:CHANNELS]]
    return chosen


def clean_rows(lesson: Lesson, inputs: Ints) -> Flags:
    """The mapped stations that the paper's cleaning keeps."""
    names, means = tuple(map(str, inputs)), lesson.values.T[inputs]
    ticks = replace(lesson.drive.ticks, names=names, latest=means, means=means)
    clean = lesson.mapped.copy()
    clean[lesson.mapped] = learnable(ticks.take(lesson.mapped), names)
    return clean


def fit(lesson: Lesson, seed: int, quick: bool) -> Reader:
    inputs = choose_channels(lesson, seed)
    clean = clean_rows(lesson, inputs)
    if clean.sum() < _LEAST_BATCH:
        clean = lesson.mapped
    rows, center, spread = lesson.standardized(clean, inputs)
    seen = lesson.seen
    network = networks.dense([len(inputs), *HIDDEN, len(seen)], seed)
    networks.train(
        network,
        rows,
        np.searchsorted(seen, lesson.gec[clean]),
        loss=nn.CrossEntropyLoss(),
        optimizer=torch.optim.NAdam(network.parameters(), LEARNING_RATE, foreach=True),
        epochs=EPOCHS // 5 if quick else EPOCHS,
        batch_size=int(np.clip(len(rows) // _BATCHES, _LEAST_BATCH, BATCH_SIZE)),
        seed=seed,
    )
    exported = networks.export([*network, nn.Softmax(dim=1)], center, spread)
    return Reader(exported, inputs, lesson.nearest_seen)
