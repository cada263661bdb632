import numpy as np
import pytest
import torch
from torch import nn

from batch.networks import dense, export, train
from tunneling.networks import Network

ROWS = np.random.default_rng(0).normal([100.0, -3.0], [20.0, 0.1], (401, 2))
CENTER, SCALE = ROWS.mean(axis=0), ROWS.std(axis=0)
SCALED = (ROWS - CENTER) / SCALE
QUADRANT = (SCALED[:, 0] * SCALED[:, 1] > 0).astype(np.int64)


def trained(seed):
    network = dense([2, 16, 8, 2], seed)
    optimizer = torch.optim.NAdam(network.parameters(), lr=0.02)
    loss = nn.CrossEntropyLoss()
    train(
        network, SCALED, QUADRANT, loss=loss, optimizer=optimizer, epochs=15, batch_size=100, seed=0
    )
    return network


@pytest.mark.parametrize("last", [nn.Softmax(dim=1), nn.Tanh()])
def test_the_export_on_raw_inputs_equals_torch(last):
    network = trained(0).append(last)
    expected = network(torch.tensor(SCALED, dtype=torch.float32)).detach().numpy()
    exported = Network.load(export(network, CENTER, SCALE).arrays("net"), "net")
    np.testing.assert_allclose(exported.predict(ROWS), expected, atol=1e-4)


def test_it_learns_what_no_line_separates_and_a_seed_repeats():
    first, again = (export(trained(1), CENTER, SCALE).predict(ROWS) for _ in range(2))
    assert (first.argmax(axis=1) == QUADRANT).mean() > 0.9
    assert np.array_equal(first, again)


def test_a_missing_input_gives_no_answer():
    assert np.isnan(export(dense([2, 4, 1], 0).eval()).predict(np.array([[1.0, np.nan]]))).all()
