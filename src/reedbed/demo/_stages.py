"""The demo's three stages. Each simulates its inputs, runs a job, and scores it on the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from reedbed import labels, sensors, traffic
from reedbed._core.results import Result
from reedbed._io.outputs import claim
from reedbed._io.write import write_table
from reedbed._simulate import home_network, rooms
from reedbed._simulate.device_table import simulate_table

RANDOM_FLIPS, ATTACK_FLIPS = 0.1, 0.4
HISTORY_DAYS, CHECKED_DAYS = 14, 4


@dataclass(frozen=True)
class Stage:
    """What was `done` to the simulated data, what the job `found`, and how to repeat it."""

    job: str
    done: str
    found: str
    figures: dict[str, float]
    result: Result
    commands: list[str]


def _save(frame: pl.DataFrame, path: Path) -> Path:
    write_table(frame, claim(path, force=True))
    return path


def repair_labels(folder: Path, seed: int) -> Stage:
    clean = simulate_table(np.random.default_rng(seed))
    noisy = labels.poison(clean, label="device", rate=RANDOM_FLIPS, seed=seed)
    attacked = labels.poison(
        noisy.table,
        label="device",
        rate=ATTACK_FLIPS,
        kind="targeted",
        classes=("camera", "plug"),
        output=folder / "devices.csv",
        force=True,
        seed=seed,
    )
    _save(clean, folder / "results/true-devices.csv")
    repair = labels.repair(
        folder / "devices.csv",
        label="device",
        group="capture",
        output=folder / "results/repaired.csv",
        force=True,
    )
    before, after = (float(np.mean(job.labels != noisy.true)) for job in (attacked, repair))
    return Stage(
        "labels",
        f"{RANDOM_FLIPS:.0%} of {len(clean):,} labels were flipped at random, and "
        f"{ATTACK_FLIPS:.0%} of the cameras relabelled as plugs.",
        f"{before:.1%} of the labels were wrong; after repair, {after:.1%} are.",
        {"wrong_before": before, "wrong_after": after},
        repair,
        ["labels repair devices.csv --label device --group capture -o repaired.csv"],
    )


def check_sensors(folder: Path, seed: int) -> Stage:
    everything = rooms.simulate_readings(
        np.random.default_rng(seed), (HISTORY_DAYS + CHECKED_DAYS) * rooms.STEPS_A_DAY
    )
    past = pl.col("time") < rooms.START + timedelta(HISTORY_DAYS)
    spoilt = rooms.inject_faults(everything.filter(~past))
    history = _save(everything.filter(past), folder / "history.csv")
    readings = _save(spoilt.drop("fault"), folder / "readings.csv")
    _save(spoilt.drop_nulls("fault"), folder / "results/true-faults.csv")

    model, verdicts = folder / "results/site.npz", folder / "results/verdicts.csv"
    sensors.fit(history, output=model, force=True)
    checked = sensors.check(readings, model=model, output=verdicts, force=True)
    rejected, faulty = (
        ~pl.read_csv(verdicts)["credible"].to_numpy(),
        spoilt["fault"].is_not_null().to_numpy(),
    )
    noticed = spoilt.filter(rejected & faulty)["fault"].n_unique()
    recall, false_alarms = float(rejected[faulty].mean()), float(rejected[~faulty].mean())
    return Stage(
        "sensors",
        f"{len(rooms.FAULTS)} faults were put into {len(spoilt):,} readings: "
        f"{', '.join(fault.name for fault in rooms.FAULTS)}.",
        f"{noticed} of the faults were noticed. {recall:.0%} of the spoilt readings were "
        f"rejected, and {false_alarms:.2%} of the sound ones.",
        {"faults_noticed": noticed, "recall": recall, "false_alarms": false_alarms},
        checked,
        [
            "sensors fit history.csv -o site.npz",
            "sensors check readings.csv --model site.npz -o verdicts.csv",
        ],
    )


def disguise_traffic(folder: Path, seed: int) -> Stage:
    rng = np.random.default_rng(seed)
    home, donor = folder / "home.pcap", folder / "donor.pcap"
    for path, devices in ((home, home_network.DEVICES), (donor, [home_network.DONOR])):
        with claim(path, force=True).open() as stream:
            stream.write(home_network.simulate_capture(devices, rng))
    names = [
        (device.host.mac, device.name) for device in (*home_network.DEVICES, home_network.DONOR)
    ]
    _save(pl.DataFrame(names, ["mac", "device"], orient="row"), folder / "names.csv")

    camera, speaker = home_network.DEVICES[0].host.mac, home_network.DONOR.host.mac
    sanitised, disguised = folder / "results/sanitised.pcap", folder / "results/disguised.pcap"
    persona = traffic.persona(
        donor, device=speaker, output=folder / "results/speaker.npz", force=True
    )
    traffic.sanitize(home, output=sanitised, force=True)
    traffic.disguise(
        home, devices=camera, personas=persona.persona, output=disguised, force=True, seed=seed
    )
    audits = [traffic.audit(home, shown, device=camera) for shown in (home, sanitised, disguised)]
    untouched, after_sanitising, after_disguise = (
        sum(check.leak for check in audit.checks) for audit in audits
    )
    return Stage(
        "traffic",
        "A day of a camera's traffic was recorded, with its addresses, names and payloads.",
        f"The audit finds {untouched} leaks as recorded, {after_sanitising} once sanitised, and "
        f"{after_disguise} once disguised as a speaker.",
        {
            "leaks_untouched": untouched,
            "leaks_sanitised": after_sanitising,
            "leaks_disguised": after_disguise,
        },
        audits[-1],
        [
            "traffic devices home.pcap",
            "traffic sanitize home.pcap -o sanitised.pcap",
            f"traffic persona donor.pcap --device {speaker} -o speaker.npz",
            f"traffic disguise home.pcap --device {camera} --as speaker.npz -o disguised.pcap",
            f"traffic audit home.pcap disguised.pcap --device {camera}",
        ],
    )


STAGES: list[Callable[[Path, int], Stage]] = [repair_labels, check_sensors, disguise_traffic]
