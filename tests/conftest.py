import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from filelock import FileLock
from threadpoolctl import threadpool_limits

SHARED = Path(__file__).parents[2] / "shared"


def pytest_configure():
    """Give BLAS one thread, here and in every process that the tests start.

    Its threads spin while they wait for each other, which makes a test several times as slow when the cores are busy.
    """
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)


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
def fitted(tmp_path_factory, command):
    """The file that `pull` fitted. The variable may also name such a file, which saves the fit."""
    import sayso.verifier
    from tests.accounts.fixtures import missing

    network = os.environ.get("SAYSO_TEST_NETWORK") or missing("SAYSO_TEST_NETWORK names no speaker network")
    folder = shared_by_workers(tmp_path_factory) / "pulled"
    with pytest.MonkeyPatch.context() as patch, FileLock(folder.with_suffix(".lock")):
        patch.setenv("XDG_DATA_HOME", str(folder))
        if not sayso.verifier.pulled_path().exists():
            done = command("pull", "--from", network)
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
