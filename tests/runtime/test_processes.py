import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from sayso.errors import TrainingError
from sayso.runtime.cache import Cache
from sayso.runtime.processes import Processes
from sayso.runtime.runner import Runner, Threads
from sayso.training import processes
from sayso.training.processes import open_processes
from tests.training import small_job

UNGUARDED = """
import os, signal
from sayso.runtime.cache import Cache
from sayso.runtime.processes import Processes
workers = Processes(2, Cache())
print(list(workers.map(abs, [-1, -2, -3])), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    cache = Cache(tmp_path_factory.mktemp("cache"))
    with closing(Processes(2, cache)) as workers:
        yield Runner(cache, workers)


def test_processes_give_the_same_model_as_one_thread_and_use_the_same_cache(speech, work, tmp_path):
    small_job.prepare(speech, tmp_path)
    alone = Runner(Cache(tmp_path / "cache"), Threads(1), Threads(1))
    assert small_job.train(tmp_path, work).to_bytes() == small_job.train(tmp_path, alone).to_bytes()
    assert work.cache.size() == alone.cache.size()


def test_results_come_in_order_and_each_worker_opens_the_shared_arguments_once(work):
    shards, pids, parcels = zip(*work.workers.map(small_job.identity, range(20), [0]), strict=True)
    assert shards == tuple(range(20)) and os.getpid() not in pids
    assert len(set(pids)) == len(set(zip(pids, parcels, strict=True))) == 2


def test_a_steps_error_comes_back_and_its_printing_does_no_harm(work):
    with pytest.raises(ValueError, match="'seven'"):
        list(work.workers.map(int, ["6", "seven", "8"]))
    assert list(work.workers.map(os.write, [1, 1, 1], b"noise")) == [5, 5, 5]


def test_a_killed_worker_is_a_plain_error(tmp_path):
    with closing(Processes(1, Cache(tmp_path))) as workers, pytest.raises(TrainingError, match="ended early"):
        list(workers.map(signal.raise_signal, [signal.SIGKILL] * 3))


def test_a_script_needs_no_main_guard_and_its_workers_end_when_it_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    (folder := tmp_path / "corpus").mkdir()
    for name in "random", "signal", "loky":
        (folder / f"{name}.py").write_text("print('imported from the current folder')")
    # The workers hold the script's standard error, so this returns only when they have ended.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60, cwd=folder)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, "[1, 2, 3]\n", "")


@pytest.mark.parametrize(("cores", "gigabytes", "kind"), [(2, "20", Processes), (1, "20", Threads), (2, "0", Threads)])
def test_processes_are_used_where_there_are_cores_and_a_cache_to_share(cores, gigabytes, kind, monkeypatch):
    monkeypatch.setattr(processes, "cores", lambda: cores)
    monkeypatch.setenv("SAYSO_CACHE_GB", gigabytes)
    with open_processes() as work:
        assert type(work.workers) is kind
