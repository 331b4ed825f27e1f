"""The toolkit's page runs."""

from pathlib import Path

from tests.test_manual import blocks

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
