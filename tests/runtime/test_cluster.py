import csv
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sayso
from sayso import lists
from sayso.runtime import cluster
from sayso.runtime.cache import Cache
from sayso.runtime.cluster import ClusterError, open_runner
from sayso.runtime.runner import Runner
from sayso.training import steps
from sayso.training.batch import score_trials
from sayso.training.corpora import corpus
from tests.training import small_job

distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(folder, *arguments):
    folder.mkdir()
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    environment = {**os.environ, "SAYSO_CACHE": str(folder / "cache"), "PYTHONPATH": paths}
    environment["DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START"] = "False"  # As the manual says.
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def running(folder, workers):
    """A scheduler and workers in processes of their own. Each worker has its own cache, as on another machine."""
    notice = folder / "scheduler.json"
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            dask(folder / "scheduler", "scheduler", "--port", "0", "--scheduler-file", notice)
        )
        while not (notice.exists() and notice.read_text().endswith("}")):
            assert scheduler.poll() is None, (folder / "scheduler/log").read_text()
            time.sleep(0.1)
        address = json.loads(notice.read_text())["address"]
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", "."]
        processes = [
            stack.enter_context(dask(folder / f"worker{n}", "worker", address, *options)) for n in range(workers)
        ]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, scheduler, processes


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), 2) as (address, _, _):
        yield address


@dataclass
class Job:
    folder: Path
    enrolments: Path
    scores: np.ndarray = None

    def score(self, model, work):
        takes, trials = lists.read_enrolled_trials(self.enrolments, self.folder / "trials.csv")
        return score_trials(model, takes, trials, work=work)["score"]


@pytest.fixture(scope="module")
def job(speech, tmp_path_factory):
    """With the scores of one process."""
    own, bench = tmp_path_factory.mktemp("job"), speech("ar-global")
    job = Job(own, bench / "enrol.csv")
    small_job.prepare(speech, own)
    rows = list(csv.DictReader((bench / "trials-matched.csv").read_text().splitlines()))
    models, tests = (list(dict.fromkeys(row[column] for row in rows)) for column in ("model", "path"))
    pairs = [(model, bench / test) for model in models[:5] for test in tests[:70]]
    with (own / "trials.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("model", "path"), *pairs])
    work = Runner(Cache(own / "cache"))
    job.scores = job.score(small_job.train(job.folder, work), work)
    assert np.std(job.scores) > 0.5
    return job


def test_train_and_score_on_a_cluster_match_one_process(job, address, cli, tmp_path):
    model, scores = tmp_path / "model.sayso", tmp_path / "scores.csv"
    environment = {**os.environ, "SAYSO_CACHE": str(tmp_path / "cache")}
    training = ["--condition", "global", "--background", "none", "--recipe", job.folder / "recipe.toml", "-o", model]
    scoring = ["--model", model, "--enrol", job.enrolments, "--trials", job.folder / "trials.csv", "-o", scores]
    for arguments in ["train", job.folder / "dev.csv", *training], ["score", *scoring]:
        done = cli(*arguments, "--cluster", address, env=environment)
        assert done.returncode == 0, done.stderr
    assert_allclose(
        [float(row["score"]) for row in csv.DictReader(scores.read_text().splitlines())], job.scores, atol=0.01
    )
    assert {file.suffix for file in (tmp_path / "cache").glob("*/*")} == {".pass"}  # No features came back.


@dataclass
class Fatal:
    """Workers of which one is killed in the first pass over the word HMMs."""

    workers: object
    marker: Path

    def map(self, step, shards, *shared):
        if any(each is steps.hmm_sums for each in shared):
            return self.workers.map(small_job.die_once, shards, self.marker, step, *shared)
        return self.workers.map(step, shards, *shared)


def test_a_worker_killed_in_a_pass_changes_nothing_and_the_last_one_lost_is_an_error(job, tmp_path, monkeypatch):
    with running(tmp_path, 2) as (address, scheduler, workers), open_runner(address) as work:
        doomed = replace(work, cache=Cache(tmp_path / "cache"), workers=Fatal(work.workers, tmp_path / "killed"))
        model = small_job.train(job.folder, doomed)
        assert [worker.poll() for worker in workers].count(None) == 1
        assert_allclose(job.score(model, work), job.scores, atol=0.01)

        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0)
        with pytest.raises(ClusterError, match="no workers"):
            list(work.workers.map(small_job.die_once, [1], tmp_path / "again", abs))
        scheduler.kill()
        while work.workers.client.status == "running":
            time.sleep(0.05)
        with pytest.raises(ClusterError, match="lost the Dask scheduler"):
            list(work.workers.map(abs, [1]))


def test_results_keep_their_order_and_each_worker_opens_shared_arguments_once(address):
    with open_runner(address) as work:
        results = list(work.workers.map(small_job.identity, range(30), np.zeros(1000)))
    assert [shard for shard, _, _ in results] == list(range(30))
    assert len({result[1:] for result in results}) == len({process for _, process, _ in results}) == 2


def test_a_workers_faults_are_named(address, tmp_path, monkeypatch):
    (tmp_path / "text.wav").write_text("not audio")

    def hear(name):
        corpus.analyse_all(
            work, "a list", [lists.Utterance(sayso.Clip(tmp_path / name), "a", "", "", "", "")], "telephone"
        )

    with open_runner(address) as work:
        with pytest.raises(sayso.AudioError, match=r"text\.wav"):
            hear("text.wav")
        with pytest.raises(ClusterError, match=r"same path.*absent\.wav"):
            hear("absent.wav")
        monkeypatch.setattr(cluster, "code_version", lambda *packages: "another")
        with pytest.raises(ClusterError, match="another version"):
            hear("text.wav")


def test_a_bad_address_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in f"tcp://127.0.0.1:{port}", f"carrier-pigeon://127.0.0.1:{port}", "":
            with pytest.raises(ClusterError, match="scheduler"), open_runner(address):
                pass
