import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import neural_network

from reedbed._learning.network import Network
from tests.labels.tables import clusters


def test_the_network_learns_what_no_line_can():
    features = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    codes = (features.prod(axis=1) > 0).astype(int)
    network = Network.fit(features[:1000], codes[:1000], 2)
    assert [weights.shape[1] for weights in network.weights] == [64, 64, 64, 2]
    assert (network.probabilities(features[1000:]).argmax(axis=1) == codes[1000:]).mean() > 0.95


def test_two_threads_train_the_same_network_without_a_warning():
    features, codes = clusters(30)
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda _: Network.fit(features, codes, 4), range(2))
    assert np.array_equal(one.probabilities(features), two.probabilities(features))


@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_ctrl_c_ends_the_training(monkeypatch):
    class Interrupted(neural_network.MLPClassifier):
        """Setting `loss_` is a step of every epoch."""

        def __setattr__(self, name, value):
            if name == "loss_":
                raise KeyboardInterrupt
            super().__setattr__(name, value)

    monkeypatch.setattr("reedbed._learning.network.MLPClassifier", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        Network.fit(*clusters(30), 4)
