"""The commands and functions on tables."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from reedbed import traffic
from reedbed._core.errors import InputError
from reedbed._io.outputs import claim
from reedbed.traffic._checks.patterns import check_patterns
from reedbed.traffic._disguises.default.persona import FORMAT
from reedbed.traffic._traces.recording import read_recording
from reedbed.traffic._traces.table import trace_table
from tests.traffic.traces.handmade import (
    DAY,
    EVENTS,
    START,
    bursts_near,
    camera,
    device,
    exchanges,
    saved,
    speaker,
    trace_of,
)

PERIOD = ("--start", START, "--end", START + DAY)
YEAR = 365 * DAY


@pytest.fixture(scope="module")
def persona(tmp_path_factory):
    path = tmp_path_factory.mktemp("persona") / "speaker.npz"
    return traffic.persona(speaker(), output=path).output


@pytest.fixture
def source(tmp_path):
    return saved(camera(), tmp_path / "camera.csv")


@pytest.fixture
def run(reedbed, source, persona, tmp_path):
    def disguise(*options, output="out.csv", status=0):
        words = source, "--as", persona, "-o", tmp_path / output, "--json", "--force", *options
        return reedbed("traffic", "disguise", *words, status=status)

    return disguise


def test_a_persona_holds_no_date_and_says_how_much_repeats(reedbed, tmp_path):
    donor = saved(speaker(600, period=10, uses=3), tmp_path / "donor.csv")
    words = donor, "--start", START, "--end", START + 600, "-o", tmp_path / "p.npz", "--json"
    summary = reedbed("traffic", "persona", *words).json
    assert summary["repeats_a_day"] == 144
    assert [round(timer["period_s"]) for timer in summary["timers"]] == [10]
    metadata, arrays = FORMAT.load(tmp_path / "p.npz")
    assert metadata == {"duration": 600}
    assert max(array.max() for array in arrays.values()) <= 1300


def test_the_time_between_a_donors_files_is_left_out(tmp_path):
    one = speaker(600, period=10, uses=3)
    files = [saved(one.shifted(day * DAY), tmp_path / f"{day}.csv") for day in (40, 0, 7)]
    donor = traffic.persona(files).persona.donor
    assert len(donor) == 3 * len(one)
    assert donor.duration == pytest.approx(1800, abs=30)
    assert np.diff(donor.time).min() >= 0


@pytest.mark.parametrize("damage", [{"time": [3.0, 1.0]}, {"size": [60]}, {"size": [0, -1]}])
def test_a_damaged_persona_is_refused(damage, tmp_path):
    arrays = {"time": [1.0, 3.0], "size": [60, 60], "sent": [True, False]} | damage
    FORMAT.save(claim(tmp_path / "p.npz"), {"duration": 9}, arrays)
    with pytest.raises(InputError, match="damaged"):
        traffic.Persona.load(tmp_path / "p.npz")


def test_with_the_real_clock_events_stay_in_place(run, tmp_path):
    summary = run(*PERIOD, "--keep-time", "--reveal", "levels").json
    result = read_recording(tmp_path / "out.csv").trace
    assert (len(result), summary["clock_shifted"]) == (summary["packets"], False)
    assert START <= result.start < START + 80
    assert START + DAY - 80 < result.end <= START + DAY
    assert bursts_near(result, START + EVENTS, within=11).all()


def test_by_default_the_clock_moves_and_each_run_differs(run, tmp_path):
    starts = []
    for _ in range(2):
        assert run().json["clock_shifted"] is True
        starts.append(read_recording(tmp_path / "out.csv").trace.start)
    assert min(starts) > START + YEAR / 2
    assert starts[0] != starts[1]


def test_a_seed_repeats_the_output_and_earns_a_warning(run, tmp_path):
    summaries = [run("--seed", 3, output=name).json for name in ("a.csv", "b.csv")]
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert "seed" in summaries[0]["notes"][-1]


def test_a_lone_devices_period_is_widened_only_where_it_is_not_given(source, persona):
    def period(**options):
        result = traffic.disguise(source, personas=persona, keep_time=True, **options)
        return result.devices[0].published.start, result.devices[0].published.end

    (start, end), (again, _) = period(), period()
    assert start < START - 1000
    assert end > START + DAY + 1000
    assert again != start
    start, end = period(start="2023-11-14T23:13:20+01:00")
    assert (start, end > START + DAY + 1000) == (START, True)


def test_a_donor_that_shares_the_sources_heartbeat_earns_a_caution(source):
    use = [-1300, 78, *range(200, 230)]
    donor = traffic.persona(device(45, [131, -97, 66], use, EVENTS + 999)).persona
    assert "Caution" in repr(traffic.disguise(source, personas=donor))


def test_a_donor_of_the_sources_own_model_leaves_no_file(reedbed, tmp_path):
    def unit(seed):
        rng, periods = np.random.default_rng(seed), (31, 47, 110, 290, 1000)
        onsets = [np.arange(rng.uniform(0, period), DAY, period) for period in periods]
        return trace_of(
            [exchanges(at, [100 + n, -80 - n], rng) for n, at in enumerate(onsets)], DAY
        )

    source = saved(unit(1), tmp_path / "camera.csv")
    twin = traffic.persona(unit(2), output=tmp_path / "twin.npz").output
    words = source, "--as", twin, "-o", tmp_path / "out.csv"
    assert "another model" in reedbed("traffic", "disguise", *words, status=3).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["camera.csv", "twin.npz"]


def test_a_method_chosen_by_name_is_written_with_what_it_leaks(reedbed, source, tmp_path):
    words = source, "--method", "laplace", "--scale", 6, "-o", tmp_path / "out.csv"
    printed = reedbed("traffic", "disguise", *words).stdout
    assert printed.startswith("Not safe to publish")
    assert "timers survive" in printed
    assert np.abs(pl.read_csv(tmp_path / "out.csv")["size"].to_numpy() - camera().size).mean() < 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--start", START + 9, "--end", START), "does not start before"),
        (("--start", "soon"), "--start"),
        (("--start", 1.6e9, "--end", 1.6e9 + 99), "no packet in the period"),
        (("--keep-others",), "needs a capture"),
        (("--sizes-only",), "--method lstm"),
        (("--device", "a", "--device", "b"), "pair up"),
        (("--label", "attack"), "no label file"),
        (("-o", "out.txt"), "picks no format"),
    ],
)
def test_bad_options_give_one_line_and_no_file(run, tmp_path, options, message):
    error = run(*options, status=2).stderr
    assert message in error
    assert error.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["camera.csv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,size\n1,60\n", 'no column "direction"'),
        ("time,size,direction\n1,60,1\n2,60,-1\n", 'row 3: "-1" is not a direction'),
        ("time,size,direction\n1,60.5,1\n", "row 2: 60.5 is not a packet's size"),
        ("time,size,direction\n1,60,1\n,60,1\n", 'row 3: column "time" is empty'),
        ("time,size,direction\n45000.123,60,1\n", "--epoch s or --epoch excel"),
        ("time,size,direction,device\n1,60,1,a\n2,60,1,b\n", 'one of "a" and "b"'),
    ],
)
def test_a_bad_trace_is_refused_by_row(run, source, text, message):
    source.write_text(text)
    assert message in run(status=2).stderr


def test_times_in_any_form_and_order_give_one_trace():
    table = trace_table(camera())
    micros = (pl.col("time") * 1e6).round().cast(pl.Int64)
    for time in (micros, micros.cast(pl.Datetime("us")), micros.cast(pl.Datetime("us")).cast(str)):
        read = read_recording(table.with_columns(time).reverse()).trace
        assert np.abs(read.time - camera().time).max() < 1e-6


def test_the_callers_kind_of_table_comes_back(persona):
    table = trace_table(camera(), pl.Datetime("us", "UTC"))
    frame = pd.DataFrame(table.to_dict(as_series=False))
    result = traffic.disguise(frame, personas=persona, keep_time=True).table
    assert (
        result["time"].iloc[len(result) // 2].date()
        == datetime.fromtimestamp(START + DAY / 2, UTC).date()
    )
    array = traffic.disguise(trace_table(camera()).to_numpy(), personas=persona).table
    assert set(array[:, 1]) == set(speaker().size)


def test_intervals_move_with_the_clock_and_nothing_else_of_them_is_copied(source, persona):
    starts = START + np.array([EVENTS[2], EVENTS[2] + 900, -5 * DAY])
    labels = pl.DataFrame(
        {"start": starts, "end": starts + 5, "event": ["ring", "idle", "old"], "room": "Ann's"}
    )
    result = traffic.disguise(source, personas=persona, labels=labels, reveal="levels", seed=0)
    assert result.labels.drop("start", "end").rows() == [("ring", True), ("idle", False)]
    assert result.labels["start"].to_numpy() == pytest.approx(
        starts[:2] + result.clock_shift, abs=1e-3
    )
    assert bursts_near(result.devices[0].published, result.labels["start"][:1], within=11).all()


def test_packet_labels_follow_the_burst_that_stands_for_the_attack(run, tmp_path):
    trace, attack = camera(), START + EVENTS[4]
    flooded = (np.abs(trace.time - attack) < 3) & (trace.size > 800)
    pl.DataFrame({"kind": np.where(flooded, "flood", "calm")}).write_csv(tmp_path / "truth.csv")
    run(*PERIOD, "--keep-time", "--labels", tmp_path / "truth.csv", "--seed", 0)
    result = pl.read_csv(tmp_path / "out.csv").hstack(pl.read_csv(tmp_path / "out.labels.csv"))
    marked = result.filter(kind="flood")
    assert set(marked["size"]) == {1300, 78, 640}
    assert (marked["time"] - attack).abs().max() < 15
    assert len(marked) + len(result.filter(kind="calm")) == len(result)


@pytest.mark.compiled
def test_labels_follow_their_packets_through_the_lstms_own_gaps():
    source, donor = camera([200, 500], 900, period=9), speaker(900, period=12, uses=3)
    labels = pl.DataFrame({"time": source.time[[40, 300]], "event": ["a", "b"]})
    persona = traffic.persona(donor).persona
    result = traffic.disguise(source, personas=persona, method="lstm", labels=labels, seed=0)
    assert set(result.table["size"]) <= set(donor.size)
    assert result.labels["time"].to_numpy() == pytest.approx(
        result.table["time"][[40, 300]], abs=1e-4
    )
    assert {"sot", "stt"} <= result.summary()["devices"][0].keys()


def test_labels_that_fit_nothing_are_refused(source, persona):
    with pytest.raises(InputError, match="it has 2 rows"):
        traffic.disguise(source, personas=persona, labels=pl.DataFrame({"label": ["a", "b"]}))


def test_the_report_warns_and_shows_all_three(run, tmp_path):
    run("--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("Do not publish") < page.index("Disguised 1 device")
    assert page.count("<figure") == 3


def test_a_trace_loads_no_compiler_or_learner(source, persona, tmp_path):
    script = (
        "import sys; from reedbed import traffic;"
        "traffic.disguise(sys.argv[1], personas=sys.argv[2], output=sys.argv[3]);"
        "print(*{'numba', 'scipy', 'sklearn', 'jax', 'pandas'} & set(sys.modules))"
    )
    words = sys.executable, "-c", script, source, persona, tmp_path / "out.csv"
    assert not subprocess.check_output(words, text=True).strip()


def test_a_period_too_short_for_any_packet_leaves_no_file(persona, tmp_path):
    source = pl.DataFrame({"time": [START], "size": [60], "direction": [1]})
    period = {"start": START, "end": START + 1e-4}
    with pytest.raises(InputError, match="sends nothing"):
        traffic.disguise(source, personas=persona, output=tmp_path / "out.csv", seed=0, **period)
    assert not (tmp_path / "out.csv").exists()


def test_labels_of_several_devices_ask_for_the_name_of_a_trace(source, persona):
    events = pl.DataFrame({"device": ["camera", "lock"], "time": [START + 600, START + 900]})
    with pytest.raises(InputError, match=r'`devices` .* "camera" and "lock"'):
        traffic.disguise(source, personas=persona, labels=events)
    carried = traffic.disguise(source, devices="lock", personas=persona, labels=events).labels
    assert len(carried) == 1


def test_with_a_key_and_no_donor_the_same_period_gives_the_same_bytes(reedbed, source, tmp_path):
    def disguised(name, key, end=START + DAY):
        options = "--key", tmp_path / key, "--start", START, "--end", end, "-o", tmp_path / name
        reedbed("traffic", "disguise", source, *options)
        return read_recording(tmp_path / name).trace

    first, _ = disguised("a.csv", "one.key"), disguised("b.csv", "one.key")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    longer, other = disguised("c.csv", "one.key", START + 2 * DAY), disguised("d.csv", "two.key")
    assert check_patterns(first, longer).leak
    assert abs(longer.start - first.start) < 300
    assert not check_patterns(first, other).leak
    assert not check_patterns(first, camera()).leak


def test_the_time_between_a_sources_files_stays_empty(persona, tmp_path):
    files = [saved(camera().shifted(day * DAY), tmp_path / f"{day}.csv") for day in (0, 3)]
    time = traffic.disguise(files, personas=persona, keep_time=True).devices[0].published.time
    assert np.histogram(time, START + DAY * np.array([0, 1.001, 2.999, 4]))[0].clip(
        max=1
    ).tolist() == [1, 0, 1]


def test_a_donor_that_sleeps_keeps_its_silences():
    uses = np.array([1, 2, 3, 4, 12, 13, 14, 22, 23, 23.9]) * 3600
    sleeper = trace_of([exchanges(uses, [1514, -66] * 30, np.random.default_rng(0))], DAY)
    assert traffic.persona(trace_table(sleeper)).persona.donor.duration > 0.95 * DAY


def test_a_stray_packet_costs_a_donor_neither_its_timers_nor_its_rate(tmp_path):
    table = trace_table(speaker())
    stray = pl.concat([table[:1].with_columns(pl.col("time") - 30 * DAY), table])
    clean, dated = traffic.persona(table), traffic.persona(stray)
    assert dated.listing()["period_s"].round().to_list() == [70]
    assert dated.persona.donor.duration == pytest.approx(clean.persona.donor.duration, rel=0.01)
