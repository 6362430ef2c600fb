"""The trainer, and its copy of the network beside the compiled one."""

import numpy as np
import pytest

from reedbed.sensors._default import features, network
from reedbed.sensors._default.screen import HINT
from reedbed.sensors._default.state import Pass
from reedbed.sensors._method import Batch
from tests.sensors.default.bench import as_readings, fitted, names_for, room
from tools.train_scorer import samples, training

pytestmark = pytest.mark.compiled


def test_the_compiled_network_matches_the_one_that_is_trained():
    values = room(1200)
    values[500:560] += 2
    values[700:800] = np.nan  # After the silence, the state starts afresh.
    batch = Batch(*as_readings(values))
    model = fitted(batch.take(slice(300)), names_for(1))
    model.site["hidden"] = 0
    hints, log = np.zeros(900, HINT), np.full((900, features.COUNT), np.nan, np.float32)
    model.run(Pass.FORWARD, batch.take(slice(300, None)), None, hints, log=log)

    inputs = np.hstack([log, np.zeros((900, network.OUTPUTS), np.float32)])
    outputs = training.run_network(training.as_layers(model.weights)[0], inputs[:, None])[:, 0]
    scored = hints["cause"] > 0
    assert 100 < np.isfinite(log[:, 0]).sum() < scored.sum() / 2
    assert hints["outputs"][scored] == pytest.approx(np.asarray(outputs)[scored], abs=1e-3)


def test_training_teaches_a_raw_network():
    rounds = training.train([], rounds=3, steps=150, readings=6 * samples.SITE_READINGS, seed=0)
    first, _, last = (losses for _, losses in rounds)
    assert last[0] < 0.8 * first[0]
    assert last[1] < 0.8 * first[1]
