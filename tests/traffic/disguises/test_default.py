from dataclasses import replace

import numpy as np
import pytest

from reedbed._core.errors import InputError
from reedbed.traffic import Persona
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._traces.recording import read_recording
from reedbed.traffic._traces.timers import find_timers
from tests.traffic.traces.handmade import (
    DAY,
    EVENTS,
    HOUR,
    START,
    bursts_near,
    camera,
    device,
    exchanges,
    moments,
    speaker,
    trace_of,
)


@pytest.fixture(scope="module")
def persona():
    return Persona.learn(speaker())


def disguised(source, persona, seed=0, **options):
    return disguise_trace(source, persona, rng=np.random.default_rng(seed), **options)


def same(one, other):
    return np.array_equal(one.time, other.time) and np.array_equal(one.tokens, other.tokens)


def periods(trace):
    return sorted(round(timer.period) for timer in find_timers(trace))


def test_sizes_and_timers_are_the_donors_and_events_are_the_sources(persona):
    result = disguised(camera(), persona, reveal="levels")
    assert set(result.trace.tokens) == set(persona.donor.tokens)
    assert np.array_equal(result.trace.tokens, persona.donor.tokens[result.rows])
    assert periods(result.trace) == [70]
    assert bursts_near(result.trace, START + EVENTS, within=11).all()
    assert np.all(np.diff(result.trace.time, prepend=START, append=START + DAY) >= 0)


def test_only_the_summary_passes(persona):
    """Two models, busy in the same bins and in the same proportions, give the same output."""
    rng, events = np.random.default_rng(0), 1000 + 9000 * np.arange(8) + 300 * np.arange(8) ** 2
    sources = [
        trace_of(
            [
                exchanges(np.arange(20, DAY, period), heartbeat, rng),
                exchanges(events + 5, burst, rng),
            ],
            DAY,
        )
        for period, heartbeat, burst in (
            (50, [131, -97], [1514] * 60),
            (100, [85], [-700, 300] * 20),
        )
    ]
    assert same(*(disguised(source, persona).trace for source in sources))


def test_reveal_nothing_makes_the_output_independent_of_the_source(persona):
    sources = camera(), camera(moments(90, seed=5), period=13)
    assert same(*(disguised(source, persona, reveal="nothing").trace for source in sources))
    assert not same(*(disguised(source, persona).trace for source in sources))


@pytest.mark.parametrize(
    ("reveal", "least", "most"), [("times", 1, 1), ("half", 0.35, 0.65), ("nothing", 0, 0.05)]
)
def test_reveal_sets_the_share_of_events_that_pass(persona, reveal, least, most):
    traces = [disguised(camera(), persona, seed, reveal=reveal).trace for seed in range(20)]
    assert least <= np.mean([bursts_near(t, START + EVENTS, 11) for t in traces]) <= most


@pytest.mark.parametrize(("reveal", "ranked"), [("levels", True), ("times", False)])
def test_only_reveal_levels_tells_a_large_event_from_a_decoy(persona, reveal, ranked):
    levels = []
    for seed in range(20):
        activity = disguised(camera(EVENTS[:1]), persona, seed, reveal=reveal).activity
        levels.append(activity.levels[np.abs(activity.times - START - EVENTS[0]).argmin()])
    assert (set(levels) == {0}) == ranked


def test_a_silent_source_and_a_busy_one_get_the_same_slots(persona):
    quiet, busy = (disguised(camera(moments(n)), persona).activity for n in (0, 300))
    assert sorted(quiet.levels) == sorted(busy.levels)
    assert len(quiet.times) == persona.slots_for(DAY)


def test_by_default_the_spacing_of_bursts_says_nothing_of_the_source(persona):
    def spacings(events, reveal):
        runs = (disguised(camera(events), persona, seed, reveal=reveal) for seed in range(40))
        return np.concatenate([np.diff(run.activity.times) for run in runs])

    clustered = np.concatenate([at + moments(12, 1500, seed=at) for at in (5000, 31_000, 70_000)])
    close = {
        reveal: [np.mean(spacings(events, reveal) < 600) for events in (clustered, moments(0))]
        for reveal in ("spans", "levels")
    }
    assert close["levels"][0] > close["levels"][1] + 0.4
    assert close["spans"][0] == pytest.approx(close["spans"][1], abs=0.05)


def test_by_default_a_lone_event_always_shows(persona):
    for seed in range(10):
        result = disguised(camera(EVENTS[:1]), persona, seed).trace
        assert bursts_near(result, START + EVENTS[:1], within=11).all()


def test_a_loose_schedule_does_not_pass_as_events(persona):
    rounds = HOUR + np.random.default_rng(0).uniform(-60, 60, 70)
    source = device(45, [131], [700, -300], rounds.cumsum(), 3 * DAY)
    result = disguised(source, persona).trace
    assert bursts_near(result, START + rounds.cumsum(), 11).mean() < 0.15


def test_no_gap_of_the_donor_is_copied_in_sequence(persona):
    def runs(trace):
        gaps = np.rint(np.diff(trace.time) * 1e6)
        return set(map(tuple, np.lib.stride_tricks.sliding_window_view(gaps, 3)))

    assert not runs(persona.donor) & runs(disguised(camera(), persona).trace)


def test_an_event_restarts_a_keep_alive_as_it_did_in_the_donor():
    rng, uses = np.random.default_rng(0), moments(20)
    edges = zip([0, *uses], [*uses, DAY], strict=True)
    onsets = np.concatenate([np.arange(since + 300, until - 2, 300) for since, until in edges])
    parts = [exchanges(onsets, [60, -60], rng), exchanges(uses, [-1300, 78, -640], rng)]
    result = disguised(camera(), Persona.learn(trace_of(parts, DAY))).trace
    heartbeat, used = result.time[result.tokens == 60], result.time[result.tokens == -1300]
    waits = heartbeat[np.searchsorted(heartbeat, used[:-1])] - used[:-1]
    assert np.median(waits) == pytest.approx(300, abs=1)


def test_a_quarter_of_an_hour_of_chatter_keeps_its_events():
    def chatty(events, burst, seed):
        rng = np.random.default_rng(seed)
        chatter = exchanges(moments(900, 900, seed), [90 + seed, -66], rng)
        return trace_of([chatter, exchanges(events, burst * 6, rng)], 900)

    events = moments(6, 900, seed=7)
    donor = chatty(moments(12, 900, seed=8), [-1300, 78], seed=1)
    source = chatty(events, [1514, -54], seed=2)
    result = disguised(source, Persona.learn(donor), reveal="levels").trace
    assert bursts_near(result, START + events, within=1.5).all()
    assert bursts_near(result, START + moments(200, 900, seed=9), within=1.5).mean() < 0.1


@pytest.mark.parametrize("seed", range(40))
def test_any_accepted_donor_can_disguise_any_source(seed):
    rng = np.random.default_rng(seed)

    def odd(packets, seconds):
        time = rng.choice(
            [
                rng.uniform(0, seconds, packets),
                np.linspace(0, seconds, packets),
                np.full(packets, seconds / 2),
                rng.integers(0, 12, packets) * seconds / 12,
            ]
        )
        tokens = rng.choice([60, -60, 1514, -700][: rng.integers(1, 5)], packets)
        return trace_of([np.column_stack([time, tokens])], seconds)

    persona = Persona.learn(odd(rng.integers(100, 400), rng.choice([300, HOUR, DAY])))
    source = odd(rng.integers(1, 400), rng.choice([0.5, 60, DAY]))
    result = disguised(source, persona, seed).trace
    assert len(result)
    assert np.all(np.diff(result.time, prepend=source.start, append=source.end) >= 0)


@pytest.mark.parametrize(("packets", "seconds"), [(100, 300), (50, DAY)])
def test_the_thinnest_donors_are_accepted(packets, seconds):
    donor = trace_of(
        [exchanges(moments(packets, seconds), [99], np.random.default_rng(0))], seconds
    )
    assert set(disguised(camera(), Persona.learn(donor)).trace.size) == {99}


@pytest.mark.parametrize(
    ("packets", "seconds", "lacking"),
    [(30, DAY, "20 more packets"), (60, 300, "40 more packets"), (500, 100, "140 more seconds")],
)
def test_a_thinner_one_is_refused_with_what_it_lacks(packets, seconds, lacking):
    donor = trace_of(
        [exchanges(moments(packets, seconds), [99], np.random.default_rng(0))], seconds
    )
    with pytest.raises(InputError, match=f"at least {lacking},"):
        Persona.learn(donor)


@pytest.mark.parametrize(("days", "limit"), [(20_000, "366 days"), (300, "20,000,000")])
def test_too_much_output_is_refused(days, limit):
    chatty = Persona.learn(speaker(HOUR, period=2))
    with pytest.raises(InputError, match=f"limit is {limit}"):
        disguised(replace(camera(), end=START + days * DAY), chatty)


def test_a_real_lock_takes_the_timers_of_another(data):
    source, donor = (
        read_recording(data / f"traces/week/{name}.csv").trace for name in ("schlage", "lockly")
    )
    result = disguised(source, Persona.learn(donor)).trace
    assert 300 in periods(source)
    assert periods(result) == periods(donor)
