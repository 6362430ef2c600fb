"""On a real Dask cluster of worker processes, results equal the local run's."""

import os
import signal
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from reedbed import InputError, parallel

pytestmark = pytest.mark.compiled
# Each is run in the demo's folder; {out} is a folder for its outputs.
JOBS = {
    "cleaners": "labels repair devices.csv --label device --method olr --trees 10 -o {out}/out.csv",
    "areas": "sensors check readings.csv -o {out}/out.csv",
    "areas with a model": "sensors check readings.csv --model results/site.npz -o {out}/out.csv",
    "files": "sensors check history.csv readings.csv -o {out}/parts/ --health {out}/health.csv",
    "study cells": "sensors study readings.csv --no-sweeps -o {out}/out.csv",
    "sanitised captures": "traffic sanitize *.pcap --key {key} -o {out}/captures",
    "packets": "traffic packets *.pcap -o {out}/out.csv",
    "features": "traffic features *.pcap -o {out}/out.csv",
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


class DiesOnce(WorkerPlugin):
    """Kills the first worker to start a task, as a power cut would."""

    def __init__(self, grave):
        self.grave = grave

    def transition(self, key, start, finish, **_):
        if finish == "executing" and not self.grave.exists():
            self.grave.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def outputs_of(reedbed, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(demo_folder)

    def run(job, where, *options):
        (out := tmp_path / where).mkdir()
        reedbed(*JOBS[job].format(out=out, key=tmp_path / "secret.key").split(), *options)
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


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="no Dask scheduler"), parallel.cluster("nonsense://x"):
        pass
