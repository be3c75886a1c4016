import os
import signal

import distributed
import pytest

import deepflash_ij
from tests.making import write_fields


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    write_fields(folder / "images", [f"f{n}" for n in range(12)])
    return deepflash_ij.predict(folder / "images", "cfos", out=folder / "alone")


def same_files(a, b):
    names = ["cells.csv", "images.csv", "report.html", *(f"rois/f{n}.zip" for n in range(12))]
    return all((a.folder / name).read_bytes() == (b.folder / name).read_bytes() for name in names)


def test_worker_processes_give_the_same_files(alone, tmp_path):
    assert same_files(alone, deepflash_ij.predict(alone.folder.parent / "images", "cfos", out=tmp_path, workers=2))


def test_a_killed_worker_loses_nothing(alone, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))

        def kill_one(stage, done, total):
            if done == 1:
                os.kill(victim, signal.SIGKILL)

        images = alone.folder.parent / "images"
        results = deepflash_ij.predict(
            images, "cfos", out=tmp_path, scheduler=cluster.scheduler_address, progress=kill_one
        )
    assert same_files(alone, results)
