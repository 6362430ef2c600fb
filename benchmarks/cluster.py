"""The caller's share of a check that runs on a Dask cluster: python -m benchmarks.cluster"""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

from benchmarks.speed.sensors import many_files, write_copies


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):

        def used() -> tuple[float, float]:
            """Seconds of processor time, by the callers that have ended and by the workers."""
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return usage.ru_utime + usage.ru_stime, sum(client.run(time.process_time).values())

        write_copies(Path(folder))
        command = [*many_files("out/", Path(folder)), "--scheduler", cluster.scheduler_address]
        for _ in range(2):  # In the first, the workers load their kernels.
            before = used()
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            caller, workers = (now - then for now, then in zip(used(), before, strict=True))
    print(f"Caller {caller:.1f} s, workers {workers:.1f} s: {caller / (caller + workers):.1%}")


if __name__ == "__main__":
    main()
