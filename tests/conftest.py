import csv
import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from filelock import FileLock
from threadpoolctl import threadpool_limits

from tests.callers import talk  # noqa: F401

SHARED = Path(__file__).parents[2] / "shared"
SLOW_FIXTURES = {"browser", "command", "serve", "shared"}


def pytest_configure():
    """Set up this process, and the many that the tests start, to be quick."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each would compile all of its imports again.
    # BLAS threads spin while they wait for each other, which makes a test several times as slow on busy cores.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Give each worker whole files, so that a file's models are trained once, and hand out the slow files first.

    The tests of the real network count as one file, so that no worker waits while another fits it.
    """
    yield
    if not hasattr(config, "workerinput"):
        return
    slow = {item.path for item in items if SLOW_FIXTURES.intersection(item.fixturenames)}
    items.sort(key=lambda item: ("real_network" not in item.fixturenames, item.path not in slow))
    for item in items:
        group = "real_network" if "real_network" in item.fixturenames else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


def shared_by_workers(tmp_path_factory):
    """The temporary folder of the whole run."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep every test away from the user's own store and cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "HF_HOME", "SAYSO_CACHE"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        for name in ("SAYSO_STORE", "SAYSO_KEY_FILE", "SAYSO_MODEL", "SAYSO_FAR", "SAYSO_CHECKS", "SAYSO_DETECTOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("real speech and public test files are not here: ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def speech(shared, tmp_path_factory):
    """A function from a benchmark set's name to its folder, rendered on first use or found in $SAYSO_BENCH."""
    root = Path(os.environ.get("SAYSO_BENCH") or shared_by_workers(tmp_path_factory) / "bench")
    root.mkdir(exist_ok=True)

    def folder(name):
        with FileLock(root / f"{name}.lock"):
            if not any((root / name / last).exists() for last in ("trials-matched.csv", "all.csv")):
                subprocess.run([sys.executable, shared / "speech/render.py", root, name], check=True)
        return root / name

    return folder


@pytest.fixture(scope="session")
def other_words(shared, speech, tmp_path_factory):
    """For each speaker in `ar-global`'s dev-small.csv, three recordings of other words over the same line.

    They are the first of `ar-prompted`. That set takes most of a minute to render, so it is given only these clips.
    """
    from sayso.lists import read_development

    speakers = {each.speaker for each in read_development(speech("ar-global") / "dev-small.csv")}
    folder = tmp_path_factory.mktemp("other_words")
    (folder / "clips").mkdir()
    for part in ("clips/arabic", "noises", "rooms"):
        (folder / part).symlink_to(shared / "speech" / part)
    with (shared / "speech/clips/arabic.csv").open() as every, (folder / "clips/arabic.csv").open("w") as first:
        clips = csv.DictReader(every)
        table = csv.DictWriter(first, clips.fieldnames)
        table.writeheader()
        table.writerows(clip for clip in clips if f"arabic-{clip['speaker']}" in speakers and clip["take"] == "0")
    subprocess.run([sys.executable, shared / "speech/render.py", folder, "ar-prompted", "--source", folder], check=True)
    recordings = read_development(folder / "ar-prompted/dev-small.csv")
    return {speaker: [each for each in recordings if each.speaker == speaker] for speaker in speakers}


@pytest.fixture(scope="session")
def cli():
    """Run `sayso` in a process of its own, as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "sayso", *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, **options})

    return run


@pytest.fixture(scope="session")
def command():
    """Run `sayso` in this process, which saves its start-up, with a result like `cli`'s."""
    from sayso.cli import main

    def run(*arguments):
        line, output, errors = ["sayso", *map(str, arguments)], io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(output), redirect_stderr(errors):
            patch.setattr(sys, "argv", line)
            with pytest.raises(SystemExit) as ended:
                main()
        return subprocess.CompletedProcess(line, ended.value.code, output.getvalue(), errors.getvalue())

    return run


@pytest.fixture(scope="session")
def bundled():
    import sayso

    return sayso.load("bundled")


@pytest.fixture(scope="session")
def real_network():
    """The path of a real speaker network, or of a model that `pull` has fitted to one, which saves the fit."""
    from tests.accounts.fixtures import missing

    return os.environ.get("SAYSO_TEST_NETWORK") or missing("SAYSO_TEST_NETWORK names no speaker network")


@pytest.fixture(scope="session")
def fitted(real_network, tmp_path_factory, command):
    """The file that `pull` fitted."""
    import sayso.verifier

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("pulled")))
        done = command("pull", "--from", real_network)
        assert done.returncode == 0, done.stderr
        return sayso.verifier.pulled_path()


@pytest.fixture(scope="session")
def pulled(fitted):
    import sayso

    return sayso.load(fitted)


@pytest.fixture(scope="module")
def few_sessions():
    """Training in this process simulates a tenth of its usual sessions, which are most of its cost."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sayso.training.estimators.data.SIMULATED_SESSIONS", 60)
        yield
