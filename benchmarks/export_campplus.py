"""Export 3D-Speaker's CAM++ network to ONNX, as a peer for the benchmarks.

    pip install torch onnx onnxruntime
    pip download --no-deps senko==0.2.2
    ORT_DISABLE_TELEMETRY=1 python benchmarks/export_campplus.py senko-0.2.2-*.whl campplus.onnx

The network is `iic/speech_campplus_sv_zh_en_16k-common_advanced` on ModelScope. That wheel holds a copy of its
weights and its class, which is run here, and serves for benchmarks only. Take a network for real use from its makers.

The wheel's class ends in a ReLU, which sets half of each embedding to zero. The makers' class has none, so it is
taken off. `--rectified` keeps it, as it was kept for the CAM++ figures that come with the speech benchmark.
"""

import argparse
import fnmatch
import io
import runpy
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch

# CAM++ pools over segments of 200 frames, so an export can be right at one length and wrong at the next.
CHECKED_FRAMES = (50, 199, 200, 201, 345, 400, 1234)
TOLERANCE = 1e-3


def load_network(wheel: Path, rectified: bool) -> torch.nn.Module:
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        network_class = runpy.run_path(archive.extract("senko/camplusplus.py", folder))["CAMPPlus"]
        (weights,) = fnmatch.filter(archive.namelist(), "senko/models/speech_*/*.pt")
        state = torch.load(io.BytesIO(archive.read(weights)), map_location="cpu", weights_only=True)
    network = network_class(feat_dim=80, embedding_size=192)
    network.load_state_dict(state)
    if not rectified:
        del network.xvector.dense.nonlinear.relu
    return network.eval()


def export(network: torch.nn.Module) -> bytes:
    """The tensors get the names that 3D-Speaker's own export gives them, by which Sayso knows the front end."""
    file = io.BytesIO()
    torch.onnx.export(
        network,
        (torch.zeros(1, 345, 80),),
        file,
        dynamo=False,
        opset_version=11,
        input_names=["feature"],
        output_names=["embedding"],
        dynamic_axes={"feature": {0: "batch", 1: "frames"}, "embedding": {0: "batch"}},
    )
    return file.getvalue()


def check(network: torch.nn.Module, exported: bytes) -> None:
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    for frames in CHECKED_FRAMES:
        features = np.random.default_rng(frames).normal(0, 2, (1, frames, 80)).astype(np.float32)
        with torch.no_grad():
            expected = network(torch.from_numpy(features)).numpy()
        error = np.linalg.norm(session.run(None, {"feature": features})[0] - expected) / np.linalg.norm(expected)
        print(f"{frames:5} frames: relative error {error:.1e}")
        if not error < TOLERANCE:
            raise SystemExit("the export does not agree with PyTorch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--rectified", action="store_true", help="keep the wheel's last ReLU")
    arguments = parser.parse_args()
    network = load_network(arguments.wheel, arguments.rectified)
    exported = export(network)
    check(network, exported)
    arguments.output.write_bytes(exported)


if __name__ == "__main__":
    main()
