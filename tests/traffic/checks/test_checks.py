"""Each test catches the leak that it is for, and stays quiet on an unrelated device."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from reedbed import traffic
from reedbed.traffic._checks.quick import quick_checks
from reedbed.traffic._checks.snippets import nearest
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.trace import Trace
from tests.profiler.network import KINDS, START, traffic_of

HOURS = 12


def recording(name, seed=0, hours=HOURS):
    time, tokens = traffic_of(KINDS[name], hours, [seed, KINDS[name].ttl])
    return Trace(time, abs(tokens), tokens > 0, START, START + 3600 * hours + 10)


def leaks(checks):
    return {check.name for check in checks if check.leak}


def by_name(items):
    return {item.name: item for item in items}


@pytest.fixture(scope="module")
def camera():
    return recording("camera")


def test_a_shifted_copy_fails_every_quick_check(camera):
    found = leaks(quick_checks(camera, camera.shifted(8_640_123.456789)))
    assert found == {"packet times", "size runs", "size patterns", "directions", "timers"}


def test_padding_leaves_the_packet_times(camera):
    padded = replace(camera, size=np.full(len(camera), 1514))
    assert leaks(quick_checks(camera, padded)) == {"packet times", "directions"}


def test_an_excerpt_is_found(camera):
    assert "packet times" in leaks(quick_checks(camera, camera.take(slice(2000, 2100))))


def mixed(*traces):
    time, size, sent = (
        np.concatenate([getattr(trace, column) for trace in traces])
        for column in ("time", "size", "sent")
    )
    return replace(traces[0], time=time, size=size, sent=sent).take(np.argsort(time))


def test_one_shared_heartbeat_is_a_caution_and_two_are_a_leak(camera):
    def outcome(*names):
        days = (mixed(*(recording(name, seed) for name in names)) for seed in (0, 1))
        return by_name(quick_checks(*days))["timers"].outcome

    assert outcome("camera") == "caution"
    assert outcome("camera", "plug") == "leak"


def test_one_kept_timer_is_found_under_other_traffic(camera):
    published = mixed(recording("speaker"), camera.take(camera.tokens == 131)).shifted(1e5)
    assert leaks(quick_checks(camera, published)) == {"timers"}


@pytest.mark.parametrize("other", ["plug", "lock", "speaker"])
@pytest.mark.parametrize("resolution", [6, 0])
def test_an_unrelated_device_passes_even_on_a_coarse_clock(camera, other, resolution):
    traces = (replace(t, time=t.time.round(resolution)) for t in (camera, recording(other)))
    assert not leaks(quick_checks(*traces))


@pytest.mark.parametrize("count", [0, 1, 7])
def test_too_few_packets_are_untested_rather_than_passed(camera, count):
    few = camera.take(slice(count))
    assert {check.outcome for check in quick_checks(few, few)} == {"untested"}


def test_quick_checks_load_no_heavy_library():
    code = "import sys, reedbed.traffic._checks.quick; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"sklearn", "scipy", "numba", "polars"}.isdisjoint(loaded)


def test_nearest_matches_its_definition():
    rng = np.random.default_rng(0)
    queries, pool = rng.normal(size=(5, 4)), rng.normal(size=(9000, 4))
    expected = [np.sqrt(((pool - query) ** 2).mean(axis=1)).min() for query in queries]
    assert nearest(queries, pool) == pytest.approx(expected)


@pytest.mark.compiled
def test_noise_on_both_sizes_and_times_leaves_snippets_and_directions(camera):
    rng = np.random.default_rng(0)
    gaps = np.diff(camera.time, prepend=camera.start) * rng.lognormal(0, 0.3, len(camera))
    sizes = np.maximum(camera.size + rng.laplace(0, 46, len(camera)), 60).astype(np.int64)
    noisy = replace(camera, time=camera.start + gaps.cumsum(), size=sizes)
    assert leaks(traffic.audit(camera, noisy).checks) == {"snippet search", "directions"}


@pytest.mark.compiled
def test_a_profiler_finds_the_model_in_a_later_recording(camera):
    audit = traffic.audit(camera, recording("camera", seed=1), references=[recording("plug")])
    assert {"device classifier", "70/30 test"} <= leaks(audit.checks)


@pytest.mark.compiled
def test_a_device_like_no_reference_is_not_blamed_on_the_source(camera):
    audit = traffic.audit(camera, recording("speaker"), references=[recording("plug")])
    assert not audit.leak
    assert by_name(audit.checks)["two-sample test"].outcome == "untested"


@pytest.mark.compiled
def test_a_replayed_donor_is_called_a_copy(camera):
    donor = recording("plug")
    checks = by_name(traffic.audit(camera, donor, persona=Persona.learn(donor)).checks)
    assert checks["exact copies of the donor"].value == 1
    assert checks["exact copies of the donor"].outcome == "caution"


@pytest.mark.compiled
def test_with_references_every_test_of_a_trace_runs(camera):
    persona = Persona.learn(recording("plug", seed=2))
    result = disguise_trace(camera, persona, rng=np.random.default_rng(0)).trace.shifted(1e6 + 17)
    references = [recording("plug"), recording("lock"), recording("camera", seed=3)]
    audit = traffic.audit(camera, result, references=references, persona=persona)
    assert audit.summary()["untested"] == ["identifiers", "header fingerprint", "service ports"]
    assert audit.references == ["reference 1", "reference 2"]
    assert not audit.leak
    utility = by_name(audit.utility)
    assert utility["STT"].value < utility["SOT"].value
    assert utility["activity"].value > utility["activity"].baseline + 0.15


@pytest.mark.compiled
def test_the_informed_auditor_sees_activity_that_comes_in_clusters():
    quiet = recording("camera", hours=48).take(slice(0))
    bursts = START + np.concatenate(
        [np.arange(16) * 130.0 + 21_611 * n + 977 * n**2 % 5000 for n in range(8)]
    )
    time = (bursts[:, None] + np.arange(40) / 100).ravel()
    sizes = np.random.default_rng(0).integers(900, 1500, len(time))
    clustered = replace(quiet, time=time, size=sizes, sent=sizes % 2 == 0)
    persona, references = Persona.learn(recording("plug")), [recording("lock", hours=48)]

    def outcome(behind, reveal):
        result = disguise_trace(behind, persona, rng=np.random.default_rng(1), reveal=reveal).trace
        audit = traffic.audit(clustered, result, references=references, persona=persona)
        return by_name(audit.checks)["informed auditor, activity"].outcome

    assert outcome(clustered, "levels") == "leak"
    assert outcome(clustered, "spans") == "pass"
    assert outcome(recording("speaker", hours=48), "levels") == "pass"


def test_a_model_is_known_by_its_size_patterns_on_another_day(camera):
    assert "size patterns" in leaks(quick_checks(camera, recording("camera", seed=1, hours=3)))


def test_a_stray_packet_hides_no_timer():
    one, other = (mixed(recording("camera", seed), recording("plug", seed)) for seed in (0, 1))
    stray = replace(one, time=np.append(START - 5 * 86_400, one.time[1:]), start=START - 5 * 86_400)
    assert "timers" in leaks(quick_checks(stray, other))
