"""The toolkit's page runs."""

import shutil
from pathlib import Path

import pytest

from tests.manual.test_manual import blocks, commands, desk  # noqa: F401

PAGE = "docs/toolkit.md"


def test_the_page_goes_from_real_features_to_a_det_curve(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = speech("ar-global")
    for name, source in {"dev": "dev-full", "enrol": "enrol", "trials": "trials-matched"}.items():
        Path(f"{name}.csv").write_text((folder / f"{source}.csv").read_text().replace("audio/", f"{folder}/audio/"))
    names = {}
    for language, block in blocks(PAGE):
        if language == "python":
            exec(block, names)
    eers = {name: float(curve.eer()) for name, curve in names["curves"].items()}
    assert max(eers.values()) < 0.2, eers
    assert Path("det.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("desk")
def test_the_commands_run(command):
    lines = [each for language, block in blocks(PAGE) if language == "sh" for each in commands(block)]
    for arguments in lines:
        if arguments[0] == "calibrate":
            for part in ("dev", "eval"):
                Path(f"{part}-plda").write_text("alice other.wav -20.5\nalice call.wav 11.5\n")
                shutil.copy("scores.csv", f"{part}-cosine.csv")
                shutil.copy("trials.csv", f"{part}-trials")
        done = command(*arguments)
        assert done.returncode == 0, (arguments, done.stderr)
    assert {"check", "train", "score", "calibrate", "fuse"} <= {arguments[0] for arguments in lines}
