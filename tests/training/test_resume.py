import os
import signal
import subprocess
import sys

from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner, Threads
from tests.training import small_job

FATAL = "Total variability, pass 2 of 3"


def recording(titles):
    def progress(results, title, total):
        titles.append(title)
        return results

    return progress


def test_a_killed_run_carries_on_from_its_last_pass_and_gives_the_same_model(speech, tmp_path):
    small_job.prepare(speech, tmp_path)
    whole, resumed = [], []
    unbroken = Runner(Cache(tmp_path / "other"), Threads(1), Threads(1), recording(whole))
    expected = small_job.train(tmp_path, unbroken)

    command = [sys.executable, small_job.__file__, tmp_path, FATAL]
    killed = subprocess.run(command, env={**os.environ, "SAYSO_CACHE": str(tmp_path / "cache")})
    assert killed.returncode == -signal.SIGKILL
    model = small_job.train(tmp_path, Runner(Cache(tmp_path / "cache"), progress=recording(resumed)))

    assert model.to_bytes() == expected.to_bytes()
    passes = [title for title in whole if ", pass " in title]
    assert passes.index(FATAL) > 10
    assert [title for title in resumed if ", pass " in title] == passes[passes.index(FATAL) :]
