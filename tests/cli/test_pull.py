"""`pull`, with a tiny network in place of a real one, and a hub on the loopback."""

import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import huggingface_hub.constants
import huggingface_hub.hf_api
import numpy as np
import pytest
import soundfile
import soxr

import sayso
from sayso.audio import load
from sayso.systems.embedding import SCALE
from sayso.systems.pretrained.hub import DEFAULT_NETWORK, PINS, download
from sayso.training import pulling
from sayso.verifier import pulled_path
from tests.hub_server import serving
from tests.samples import OTHER, PHRASE, SAME, TAKES, write_team
from tests.systems.pretrained.test_network import tiny

NETWORK = tiny(("x", "embedding"), weights=np.random.default_rng(0).standard_normal((80, 96), np.float32))


def connect(patch, folder, hub):
    """For this process, which has already read the client's settings, and for others."""
    patch.setenv("XDG_DATA_HOME", str(folder / "data"))
    patch.setenv("HF_HOME", str(folder / "hub"))
    patch.setenv("HF_ENDPOINT", hub.address)
    patch.setenv("no_proxy", "127.0.0.1")
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        patch.delenv(name, raising=False)
    patch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(folder / "hub/hub"))
    patch.setattr(huggingface_hub.constants, "ENDPOINT", hub.address)
    patch.setattr(huggingface_hub.hf_api.api, "endpoint", hub.address)  # It kept the address that it was made with.
    template = hub.address + "/{repo_id}/resolve/{revision}/{filename}"
    patch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


def publish_default(patch, hub):
    """Put the tiny network on the hub as the default one, and pin its hash."""
    hub.files[DEFAULT_NETWORK] = NETWORK
    patch.setitem(PINS, DEFAULT_NETWORK, replace(PINS[DEFAULT_NETWORK], sha256=hashlib.sha256(NETWORK).hexdigest()))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving() as hub:
        connect(monkeypatch, tmp_path, hub)
        monkeypatch.chdir(tmp_path)
        yield hub


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, command):
    """The file that a plain `sayso pull` left on another machine."""
    with pytest.MonkeyPatch.context() as patch, serving() as hub:
        connect(patch, tmp_path_factory.mktemp("elsewhere"), hub)
        patch.setattr(pulling, "WORST_EER", 0.48)
        publish_default(patch, hub)
        done = command("pull")
        assert done.returncode == 0, done.stderr
        return pulled_path()


@pytest.fixture
def pulled(hub, fitted):
    pulled_path().parent.mkdir(parents=True)
    shutil.copyfile(fitted, pulled_path())
    return sayso.load()


def test_the_pulled_network_judges_every_kind_of_trial(pulled, command, hub):
    assert (
        all("network" in fused_system.scorers for fused_system in pulled.fused_systems.values())
        and len(pulled.fused_systems) == 3
    )
    for text in (None, PHRASE):
        voiceprint = pulled.enrol(TAKES, text)
        same, other = (pulled.verify(voiceprint, path) for path in (SAME, OTHER))
        assert same.systems["network"] > other.systems["network"] and other.decision == "reject"
    compared = command("compare", SAME, OTHER, "--json")
    assert json.loads(compared.stdout)["model"] == pulled.id and not compared.stderr
    embedded = json.loads(command("compare", SAME, OTHER, "--json", "--model", "bundled").stdout)
    assert embedded["model"] == sayso.load("bundled").id != pulled.id and "network" not in embedded["systems"]
    assert DEFAULT_NETWORK.rpartition("/")[2] in command("info").stdout and not hub.requests


def test_the_network_hears_the_wide_band_and_one_call_alike_at_any_rate_or_level(pulled):
    voiceprint, call = pulled.enrol(TAKES), load(SAME, 8000).samples
    hiss = np.random.default_rng(0).normal(0, call.std() / 300, 6 * len(call))
    forms = (call, 8000), (call / 20, 8000), (soxr.resample(call, 8000, 48000) + hiss, 48000), SAME
    plain, quiet, upsampled, wide = (pulled.verify(voiceprint, each).systems["network"] for each in forms)
    assert quiet == pytest.approx(plain, abs=1e-3) and upsampled == pytest.approx(plain, abs=0.03 * SCALE)
    assert wide > plain + 0.05 * SCALE


def test_a_fitted_model_is_shared_and_a_store_moves_to_it(hub, fitted, command, monkeypatch):
    assert command("enrol", "alice", *TAKES).returncode == 0
    assert command("pull", "--from", fitted).returncode == 0
    assert pulled_path().read_bytes() == fitted.read_bytes() and not hub.requests
    moved, model = json.loads(command("verify", "alice", SAME, "--json").stdout), sayso.load(fitted)
    assert moved["model"] == model.id
    assert moved["systems"] == pytest.approx(model.verify(model.enrol(TAKES), SAME).systems, abs=0.01)


def test_train_uses_the_pulled_network_unless_told_not_to(pulled, tmp_path, few_sessions):
    team = write_team(tmp_path)
    matrix = pulled.fused_systems["free"].scorers["network"].system.back_end.whitening.matrix
    for fused_system in sayso.train(team, "global").fused_systems.values():
        np.testing.assert_array_equal(fused_system.scorers["network"].system.back_end.whitening.matrix, matrix)
    for options in ({"embedding": "none"}, {"background": "bundled"}):
        assert not any(
            "network" in fused_system.scorers
            for fused_system in sayso.train(team, "global", **options).fused_systems.values()
        )


def test_free_speech_tells_of_pull_once_and_downloads_nothing(hub, command):
    assert "sayso pull" not in command("enrol", "alice", *TAKES, "--text", PHRASE).stderr
    first, second = (command("compare", SAME, OTHER, "--json") for _ in range(2))
    assert "sayso pull" in first.stderr and not second.stderr and first.stdout == second.stdout and not hub.requests


def unchanged(done, fitted, *words):
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert all(each in done.stderr for each in words), done.stderr
    assert pulled_path().read_bytes() == fitted.read_bytes() and not list(pulled_path().parent.glob("*.part"))


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_keeps_the_words_of_the_hub(pulled, fitted, hub, command, status):
    hub.refusal = status, "Ask the owner for access"
    unchanged(command("pull", "maker/voices/a.onnx"), fitted, "maker/voices/a.onnx", "Ask the owner for access")


def test_a_cut_download_is_not_kept_and_a_whole_one_serves_offline(pulled, fitted, hub, command, cli):
    hub.files["maker/voices/a.onnx"], hub.cut = fitted.read_bytes(), True
    unchanged(command("pull", "maker/voices/a.onnx"), fitted, "cannot download")
    hub.cut = False
    assert cli("pull", "maker/voices").returncode == 0
    hub.requests.clear()
    for name in ("maker/voices/a.onnx", "maker/voices"):
        assert cli("pull", name, env=os.environ | {"HF_HUB_OFFLINE": "1"}).returncode == 0
    assert not hub.requests


def test_the_default_network_is_taken_from_its_pinned_revision_and_then_needs_no_hub(hub, monkeypatch):
    publish_default(monkeypatch, hub)
    assert download(DEFAULT_NETWORK).read_bytes() == NETWORK
    downloads = [path for _, path in hub.requests if "/resolve/" in path]
    assert downloads and all("/resolve/0743f301363dec56491a490f6d6cbc9d67f9a3bf/" in path for path in downloads)
    hub.refusal = 403, "Go away"
    assert download(DEFAULT_NETWORK).read_bytes() == NETWORK


def test_another_file_under_the_default_name_is_refused_and_not_kept(pulled, fitted, hub, command, monkeypatch):
    hub.files[DEFAULT_NETWORK] = b"another export"
    for name in ([], [DEFAULT_NETWORK]):
        unchanged(command("pull", *name), fitted, "SHA-256", "aa3cfc16963a1058", "k2-fsa/sherpa-onnx/releases")
    publish_default(monkeypatch, hub)
    assert download(DEFAULT_NETWORK).read_bytes() == NETWORK


def test_when_the_hub_fails_the_default_networks_other_address_is_named(pulled, fitted, hub, command):
    hub.refusal = 403, "Blocked by policy"
    unchanged(command("pull"), fitted, "Blocked by policy", PINS[DEFAULT_NETWORK].mirror, "sayso pull --from FILE")


def test_a_pull_that_is_killed_while_it_fits_leaves_no_file(hub, tmp_path):
    (tmp_path / "tiny.onnx").write_bytes(NETWORK)
    dying = (
        "import os, sayso.cli, sayso.training.pulling as pulling;"
        "pulling.fit = lambda *_: os.kill(os.getpid(), 9); sayso.cli.main()"
    )
    assert subprocess.run([sys.executable, "-c", dying, "pull", "--from", "tiny.onnx"]).returncode == -9
    assert not [each for each in pulled_path().parent.iterdir() if each.suffix in (".part", ".sayso")]


def test_a_full_disk_changes_nothing(pulled, fitted, cli):
    def nearly_full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    unchanged(cli("pull", "--from", fitted, preexec_fn=nearly_full), fitted, "pulled.sayso", "Nothing was changed")


def test_a_wrong_file_changes_nothing(pulled, fitted, command, tmp_path):
    soundfile.write(tmp_path / "call.wav", np.zeros(800), 8000)
    (tmp_path / "deaf.onnx").write_bytes(tiny(weights=np.ones((80, 12), np.float32)))
    (tmp_path / "cut.sayso").write_bytes(fitted.read_bytes()[:-1000])
    sayso.load("bundled").save(tmp_path / "plain.sayso")
    causes = {
        "call.wav": "not an ONNX network",
        "deaf.onnx": "cannot tell the calibration set's speakers apart",
        "cut.sayso": "cut off",
        "plain.sayso": "did not fit",
        "maker/voices/a.onnx": "no such file",
    }
    for name, cause in causes.items():
        unchanged(command("pull", "--from", name), fitted, name, cause)


def test_a_network_of_fixed_length_is_run_and_judged_by_its_errors(pulled, fitted, command, shared):
    done = command("pull", "--from", shared / "faults/fixed-frames-network/network.onnx")
    unchanged(done, fitted, "cannot tell the calibration set's speakers apart")


def test_a_damaged_pulled_model_is_named_and_never_passed_over(pulled, command):
    pulled_path().write_bytes(b"")
    done = command("compare", SAME, OTHER)
    assert done.returncode == 2 and "Run `sayso pull` again" in done.stderr
