import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soxr
from onnx import helper, numpy_helper

from sayso import storage
from sayso.errors import ModelError, UnusableAudio
from sayso.systems.pretrained import network as networks
from sayso.systems.pretrained.filter_banks import filter_banks, regridded
from sayso.systems.pretrained.network import open_network

WEIGHTS = np.random.default_rng(0).standard_normal((80, 12), np.float32)
NAMES = {"wespeaker": ("feats", "embs"), "3d-speaker": ("feature", "embedding")}


def tiny(names=NAMES["wespeaker"], shape=("batch", "frames", 80), pool=True, weights=WEIGHTS, constant=False, **notes):
    """The mean over time of a rectified projection."""
    weights = numpy_helper.from_array(weights, "weights") if isinstance(weights, np.ndarray) else weights
    nodes = [
        *([helper.make_node("Constant", [], ["weights"], value=weights)] if constant else []),
        helper.make_node("MatMul", [names[0], "weights"], ["projected"]),
        helper.make_node("Relu", ["projected"], ["rectified"]),
        helper.make_node("ReduceMean", ["rectified"], [names[1]], axes=[1 if pool else 2], keepdims=0),
    ]
    inputs = [helper.make_tensor_value_info(names[0], onnx.TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info(names[1], onnx.TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "tiny", inputs, outputs, [] if constant else [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, notes)
    return model.SerializeToString()


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Work in an empty folder, beside a stand-in for the hub: a dictionary of repositories' file names."""
    repositories = {}

    def files(repository):
        if repository not in repositories:
            raise OSError("404\nnot found")
        return repositories[repository]

    def download(repository, file):
        (tmp_path / "downloaded.onnx").write_bytes(files(repository)[file])
        return tmp_path / "downloaded.onnx"

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda repository: list(files(repository)))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return repositories


@pytest.fixture
def opened(tmp_path):
    def write_and_open(data):
        (tmp_path / "tiny.onnx").write_bytes(data)
        return open_network("tiny.onnx")

    return write_and_open


def sound(seconds=1.0, rate=16000):
    time = np.arange(int(seconds * rate)) / rate
    buzz = np.sign(np.sin(2 * np.pi * (110 + 9 * time) * time)) * np.sin(7 * time) ** 4
    return (0.1 * buzz + 0.02 + np.random.default_rng(1).normal(0, 1e-4, len(time))).astype(np.float32)


def kaldi_banks(samples, toolkit, rate=16000):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq, options.mel_opts.num_bins = 0, rate, 80
    options.frame_opts.window_type, scale = ("hamming", 32768) if toolkit == "wespeaker" else ("povey", 1)
    computer = kaldi_native_fbank.OnlineFbank(options)
    computer.accept_waveform(rate, (samples * scale).tolist())
    banks = np.array([computer.get_frame(n) for n in range(computer.num_frames_ready)])
    return banks - banks.mean(axis=0)


@pytest.mark.parametrize("toolkit", NAMES)
def test_filter_banks_and_embedding_agree_with_kaldi(toolkit, opened):
    expected = kaldi_banks(sound(), toolkit)
    np.testing.assert_allclose(filter_banks(sound(), toolkit), expected, atol=2e-3)
    vector = np.maximum(expected @ WEIGHTS, 0).mean(axis=0)
    for data in (tiny(NAMES[toolkit]), tiny(("x", "y"), framework=toolkit)):
        network = opened(data)
        embedding = network.embed(sound(), 16000)
        assert (network.toolkit, network.size, embedding.dtype) == (toolkit, 12, np.float32)
        np.testing.assert_allclose(embedding, vector / np.linalg.norm(vector), atol=1e-4)


def test_a_network_gets_the_banks_of_the_rate_that_it_states(opened):
    network, samples = opened(tiny(("input", "output"), sample_rate="8000")), sound(rate=8000)
    expected = kaldi_banks(samples, "3d-speaker", 8000)
    vector = np.maximum(expected @ WEIGHTS, 0).mean(axis=0)
    np.testing.assert_allclose(network.embed(samples, 8000), vector / np.linalg.norm(vector), atol=1e-4)
    wide = filter_banks(soxr.resample(samples, 8000, 16000), "3d-speaker")
    assert np.abs(regridded(wide, 8000) - expected).mean() < np.abs(wide - expected).mean() / 4


def test_other_rates_are_resampled(opened):
    network, samples = opened(tiny()), sound(rate=8000)
    np.testing.assert_allclose(network.embed(samples, 8000), network.embed(soxr.resample(samples, 8000, 16000), 16000))


def test_long_audio_is_embedded_in_pieces(opened):
    network, samples = opened(tiny()), sound(32)
    total = network.embed(samples[:256000], 16000) + network.embed(samples[256000:], 16000)
    np.testing.assert_allclose(network.embed(samples, 16000), total / np.linalg.norm(total), atol=1e-6)


def test_a_network_of_fixed_length_is_run_in_windows_that_cover_the_speech(opened):
    network, banks = opened(tiny(shape=(1, 200, 80))), filter_banks(sound(6), "wespeaker")[:500]
    total = sum(np.maximum(banks[start : start + 200] @ WEIGHTS, 0).mean(axis=0) for start in (0, 150, 300))
    np.testing.assert_allclose(network.embed_banks([banks]), total / np.linalg.norm(total), atol=1e-5)
    assert np.linalg.norm(network.embed_banks([banks[:70]])) == pytest.approx(1)


def test_audio_with_nothing_to_measure_never_gives_nan(opened):
    network = opened(tiny())
    assert np.linalg.norm(network.embed(sound(0.1), 16000)) == pytest.approx(1)
    for samples in (sound(0.01), np.full(16000, np.nan)):
        with pytest.raises(UnusableAudio):
            network.embed(samples, 16000)


def test_a_used_network_is_stored_pickled_and_shared_without_its_file(opened, tmp_path, monkeypatch):
    network = opened(tiny())
    expected = network.embed(sound(), 16000)
    (tmp_path / "tiny.onnx").unlink()
    starts, start = [], networks.start_session
    monkeypatch.setattr(networks, "start_session", lambda *arguments: starts.append(1) or start(*arguments))
    for copy in (storage.loads(storage.dumps(network)), pickle.loads(pickle.dumps(network))):
        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_array_equal(list(pool.map(copy.embed, [sound()] * 8, [16000] * 8)), [expected] * 8)
    assert len(starts) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(b"", "not an ONNX network", id="empty"),
        pytest.param(tiny()[:500], "not an ONNX network", id="cut off"),
        pytest.param(tiny(framework="nemo"), "not a WeSpeaker or 3D-Speaker network", id="another toolkit"),
        pytest.param(tiny(sample_rate="16"), "sample_rate", id="a rate in kilohertz"),
        pytest.param(tiny(shape=(1, 10**7, 80)), "the most is 3000", id="a huge fixed length"),
        pytest.param(tiny(shape=(1, "frames", 40), weights=WEIGHTS[:40]), "80 filter banks", id="40 filters"),
        pytest.param(tiny(pool=False), "one finite, non-zero vector", id="a value for each frame"),
        pytest.param(tiny(weights=WEIGHTS * 0), "one finite, non-zero vector", id="zeros"),
    ],
)
def test_what_is_not_a_speaker_network_is_refused_in_one_line(opened, capfd, data, message):
    with pytest.raises(ModelError, match=rf"^tiny\.onnx .*{message}.*\Z"):
        opened(data)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("location", ["weights.bin", "{folder}/weights.bin", "../../../../../..{folder}/weights.bin"])
def test_weights_in_other_files_are_never_read(opened, tmp_path, location, constant):
    (tmp_path / "weights.bin").write_bytes(WEIGHTS.tobytes())
    weights = numpy_helper.from_array(WEIGHTS, "weights")
    onnx.external_data_helper.set_external_data(weights, location.format(folder=tmp_path))
    weights.ClearField("raw_data")
    with pytest.raises(ModelError, match="weights in other files"):
        opened(tiny(weights=weights, constant=constant))


def test_a_network_is_found_in_a_folder_or_on_the_hub(hub, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/tiny.onnx").write_bytes(tiny())
    hub["maker/one"] = {"README.md": b"", "tiny.onnx": tiny()}
    hub["maker/two"] = {"a.onnx": b"", "big/b.onnx": tiny()}
    hub["maker/none"] = {"README.md": b""}
    for spec in ("folder", "maker/one", "maker/two/big/b.onnx"):
        assert open_network(spec).onnx.tobytes() == tiny()
    refusals = {
        "maker/two": r"several ONNX files.*a\.onnx, big/b\.onnx",
        "maker/none": "no ONNX file",
        "maker/absent": "Hugging Face hub: 404 not found",
        **dict.fromkeys(["typo.onnx", "typo/tiny.onnx", "folder/typo/tiny.onnx", "./a/b"], "no such file"),
    }
    for spec, message in refusals.items():
        with pytest.raises(ModelError, match=message):
            open_network(spec)


def test_telemetry_is_off_before_the_runtime_loads(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os; print(os.environ['ORT_DISABLE_TELEMETRY']); os._exit(0)")
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    (tmp_path / "tiny.onnx").write_bytes(tiny())
    code = "from sayso.systems.pretrained.network import open_network; open_network('tiny.onnx')"
    assert subprocess.check_output([sys.executable, "-uc", code], env=environment, text=True) == "1\n"
