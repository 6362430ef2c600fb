"""On a real Dask cluster of worker processes, results equal the local run's."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from reedbed import InputError, parallel

pytestmark = pytest.mark.compiled
# Each is run in the demo's folder; {out} is a folder for its outputs.
JOBS = {
    "cleaners": "labels repair devices.csv --label device --method olr --trees 10 -o {out}/out.csv",
    "areas": "sensors check readings.csv -o {out}/out.csv",
    "areas with a model": "sensors check readings.csv --model results/site.npz -o {out}/out.csv",
    "files": "sensors check readings.csv -o {out}/parts/ --health {out}/health.csv",
    "study cells": "sensors study readings.csv --no-sweeps -o {out}/out.csv",
    "sanitised captures": "traffic sanitize *.pcap --key {key} -o {out}/captures",
    "packets": "traffic packets *.pcap -o {out}/out.csv",
    "features": "traffic features *.pcap -o {out}/out.csv",
    "released devices": "traffic release home.pcap --key {key} -o {out}/public",
    "label shards": "labels repair {large} --label label -o {out}/out.csv",
}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


@pytest.fixture(scope="module")
def large_table(tmp_path_factory):
    """Rows enough for two shards."""
    rng, rows = np.random.default_rng(0), 51_000
    true = rng.integers(3, size=rows)
    label = np.where(rng.random(rows) < 0.1, rng.integers(3, size=rows), true)
    path = tmp_path_factory.mktemp("large") / "table.parquet"
    table = pl.DataFrame(rng.normal(3 * true[:, None], size=(rows, 3)))
    table.with_columns(label=label).write_parquet(path)
    return path


class DiesOnce(WorkerPlugin):
    """Kills the first worker to start a task, as a power cut would."""

    def __init__(self, grave):
        self.grave = grave

    def transition(self, key, start, finish, **_):
        if finish == "executing" and not self.grave.exists():
            self.grave.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def outputs_of(reedbed, demo_folder, large_table, tmp_path, monkeypatch):
    monkeypatch.chdir(demo_folder)

    def run(job, where, *options):
        (out := tmp_path / where).mkdir()
        reedbed(
            *JOBS[job].format(out=out, key=tmp_path / "secret.key", large=large_table).split(),
            *options,
        )
        files = filter(Path.is_file, out.rglob("*"))
        return {file.relative_to(out): file.read_bytes() for file in files}

    return run


@pytest.mark.parametrize("job", JOBS)
def test_results_do_not_depend_on_where_the_tasks_run(outputs_of, cluster, job):
    alone = outputs_of(job, "alone", "--jobs", "1")
    assert alone
    assert outputs_of(job, "threads", "--jobs", "3") == alone
    done_before = cluster.scheduler.n_tasks
    assert outputs_of(job, "cluster", "--scheduler", cluster.scheduler_address) == alone
    assert cluster.scheduler.n_tasks > done_before


@pytest.mark.parametrize("job", ["cleaners", "areas", "files", "sanitised captures"])
def test_a_killed_worker_changes_nothing(outputs_of, cluster, tmp_path, job):
    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(DiesOnce(tmp_path / "grave"), name="dies-once")
        survived = outputs_of(job, "cluster", "--scheduler", cluster.scheduler_address)
    assert (tmp_path / "grave").exists()
    assert survived == outputs_of(job, "alone")


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_task_gives_no_warning(cluster):
    with parallel.cluster(cluster.scheduler_address) as executor:
        assert executor.submit(len, bytes(20_000_000)).result() == 20_000_000


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_cluster_with_no_workers_and_then_no_scheduler_gives_a_line_each(
    demo_folder, tmp_path, ending
):
    card, out = tmp_path / "scheduler.json", tmp_path / "out"
    out.mkdir()
    start = [sys.executable, "-m", "dask", "scheduler", "--host", "127.0.0.1", "--port", "0"]
    start += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card]
    job = [sys.executable, "-m", "reedbed", *JOBS["packets"].format(out=out).split()]
    with subprocess.Popen(start, stderr=subprocess.DEVNULL) as scheduler:
        try:
            while not (card.exists() and card.read_text().endswith("}")):
                assert scheduler.poll() is None
                time.sleep(0.1)
            job += ["--scheduler", json.loads(card.read_text())["address"]]
            run = subprocess.Popen(job, cwd=demo_folder, stderr=subprocess.PIPE, text=True)
            waiting = run.stderr.readline()
        finally:
            scheduler.send_signal(ending)
    with run:
        (lost,) = run.stderr.read().splitlines()
    assert waiting.startswith("Waiting for a worker")
    assert lost.startswith("reedbed: lost the Dask scheduler")
    assert (run.returncode, list(out.iterdir())) == (1, [])


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="no Dask scheduler"), parallel.cluster("nonsense://x"):
        pass
