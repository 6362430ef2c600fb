import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from reedbed._core.errors import InputError
from reedbed.traffic._disguises.published import distances, laplace, lstm
from reedbed.traffic._disguises.published.predictor import Predictor
from reedbed.traffic._disguises.published.series import activity_threshold
from reedbed.traffic._traces.trace import Trace


def device(seed, sizes, gaps, count=300):
    rng = np.random.default_rng(seed)
    time = 1e9 + rng.choice(gaps, count).cumsum()
    return Trace(time, rng.choice(sizes, count), rng.random(count) < 0.5, 1e9, time[-1])


CAMERA = device(0, [60, 66, 1100, 1467, 1514], [0.001, 0.01, 2.0])
LOCK = device(1, [60, 74, 90, 420, 470, 530], [0.25, 4.0, 30.0])
HUB = device(2, [70, 80, 900, 1000], [0.5, 1.0])


def transform(source, targets, **options):
    return lstm.transform(source, targets, rng=np.random.default_rng(0), **options)


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    """Settings that share one compilation."""
    setting = lstm.Setting(look_back=3, units=8, batch=35)
    monkeypatch.setattr(lstm, "SETTINGS", (setting,) * 2)
    monkeypatch.setattr(lstm, "RETUNINGS", (setting,) * 2)


@pytest.mark.parametrize("seed", range(20))
def test_least_distance_matches_the_definition(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.integers(60, 1515, rng.integers(1, 60)) for _ in range(2))
    window = min(7, len(first), len(second))
    these, those = (sliding_window_view(series, window) for series in (first, second))
    expected = min(math.dist(this, that) for this in these for that in those)
    assert distances.least_distance(first, second, window=7) == pytest.approx(expected)


def test_long_series_are_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(distances, "MOST_PAIRS", 1000)
    long = np.random.default_rng(0).integers(60, 1515, 5000)
    assert distances.least_distance(long, long[-100:]) == 0
    assert distances.least_distance(long, long[50:150]) > 0


def test_sot_and_stt_find_a_surviving_run():
    assert distances.sot(CAMERA.take(slice(120, 230)), CAMERA) == 0
    assert distances.stt(CAMERA, LOCK) > 1000
    assert math.isnan(distances.sot(CAMERA.take(slice(0)), CAMERA))


def test_the_threshold_leaves_two_per_cent_on_each_side():
    assert activity_threshold(CAMERA.size) == 66
    assert activity_threshold(np.array([60] * 60 + [70] * 39 + [9000])) == 60
    assert activity_threshold(np.full(10, 60)) == 60


def test_a_predictor_learns_what_comes_next():
    cycle = np.resize([60.0, 500.0, 1500.0], 6000)
    rng = np.random.default_rng(0)
    predicted = Predictor.fit(cycle, look_back=3, units=8, batch=35, rng=rng).predict(cycle)
    assert np.abs(60 + 1440 * predicted[3:-1] - cycle[4:]).max() < 100


def test_sizes_and_gaps_become_the_targets_part_by_part():
    result = transform(CAMERA, [LOCK])
    trace, active = result.trace, CAMERA.size > 66
    assert {420, 530} <= set(trace.size[active]) <= {420, 470, 530}
    assert {60, 90} <= set(trace.size[~active]) <= {60, 74, 90}
    assert set(np.diff(trace.time).round(4)) <= {0, 0.25, 4, 30}
    assert trace.sent.tolist() == CAMERA.sent.tolist()
    assert trace.start <= trace.time[0] <= trace.time[-1] <= trace.end
    assert (result.details["source_threshold"], result.details["target_threshold"]) == (66, 90)


def test_sizes_only_keeps_the_times_and_says_so():
    result = transform(CAMERA, [LOCK], sizes_only=True)
    assert result.trace.time.tolist() == CAMERA.time.tolist()
    assert any("timers survive" in leak for leak in result.leaks)
    assert (
        result.trace.size.tolist() == transform(CAMERA, [LOCK], sizes_only=True).trace.size.tolist()
    )


@pytest.mark.parametrize(("tolerance", "count"), [(1.0, 4), (0.0, 6)])
def test_the_most_balanced_candidate_wins_and_is_retuned_only_if_unbalanced(
    monkeypatch, tolerance, count
):
    monkeypatch.setattr(lstm, "BALANCED", tolerance)
    result = transform(CAMERA, [LOCK, HUB], sizes_only=True)
    candidates = result.details["candidates"]
    assert len(candidates) == count
    assert {candidate["target"] for candidate in candidates} == {0, 1}
    best = min(candidates, key=lambda c: abs(c["sot"] - c["stt"]) / max(c["sot"], c["stt"]))
    assert result.details["target"] == best["target"]
    assert distances.sot(result.trace, CAMERA) == best["sot"]
    assert distances.stt(result.trace, [LOCK, HUB][result.details["target"]]) == best["stt"]
    assert result.details["balanced"] == bool(tolerance)
    assert any("retuning" in leak for leak in result.leaks) != bool(tolerance)


def test_one_packet_or_one_size_is_enough():
    assert transform(CAMERA.take(slice(1)), [LOCK]).trace.size[0] in LOCK.size
    assert set(transform(CAMERA, [LOCK.take(slice(1))]).trace.size) == {LOCK.size[0]}
    with pytest.raises(InputError, match="hold packets"):
        transform(CAMERA.take(slice(0)), [LOCK])


def test_without_jax_the_distances_work_and_the_method_names_the_extra():
    script = """if True:
        import sys
        sys.modules["jax"] = None
        from reedbed.traffic._disguises.published import distances, laplace, lstm
        lstm.require()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError" in done.stderr
    assert 'pip install ".[lstm]"' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("scale", [6, 46])
def test_laplace_noise_has_its_scale_and_leaves_the_rest(scale):
    source = device(3, [700], [1.0], count=20_000)
    trace = laplace.add_noise(source, scale=scale, rng=np.random.default_rng(0)).trace
    assert np.abs(trace.size - 700).mean() == pytest.approx(scale, rel=0.03)
    assert trace.time.tolist() == source.time.tolist()


def test_laplace_sizes_stay_within_ethernets_limits():
    size = laplace.add_noise(CAMERA, rng=np.random.default_rng(0)).trace.size
    assert (size.min(), size.max()) == (60, 1514)


@pytest.mark.parametrize("scale", [0, -1, math.nan, math.inf])
def test_a_senseless_scale_is_refused(scale):
    with pytest.raises(InputError, match="scale"):
        laplace.add_noise(CAMERA, scale=scale, rng=np.random.default_rng(0))
