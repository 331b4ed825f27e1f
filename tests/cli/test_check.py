import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sayso.audio import Clip, load
from sayso.lists import Utterance, read_development
from tests.audio.sounds import encoded
from tests.samples import OTHER, PHRASE, SAME, TAKES


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def listed(speech):
    """Ten speakers, with three recordings each."""
    return read_development(speech("ar-global") / "dev-small.csv")


@pytest.fixture
def check(command):
    def run(recordings, *options):
        rows = [(each.clip.source, each.speaker, each.session, each.text) for each in recordings]
        with Path("dev.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "speaker", "session", "text"), *rows])
        done = command("check", "dev.csv", *options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in options else done.stdout

    return run


def test_a_sound_list_is_counted_and_has_no_fault(listed, check):
    found = check(listed, "--json")
    counts = "listed", "recordings", "speakers", "sessions", "speakers_with_two_sessions", "narrow_band", "texts"
    assert [found[name] for name in counts] == [30, 30, 10, 10, 0, 30, 1]
    assert 0.5 < found["speech_seconds"] / sum(load(each.clip, 8000).seconds for each in listed) < 1
    assert not any(
        found[name]
        for name in ("unreadable", "unusable", "duplicates", "doubtful_labels", "alike_speakers", "other_words")
    )
    assert "More speakers" in found["next_steps"][0] and any("second session" in step for step in found["next_steps"])


def test_planted_faults_are_found(listed, check):
    shutil.copy(listed[0].clip.source, "copy.wav")
    Path("again.mp3").write_bytes(encoded(load(listed[3].clip, 16000).samples / 2, "mp3", "libmp3lame"))
    soundfile.write("silent.wav", np.zeros(16000), 8000)
    Path("broken.wav").write_text("not sound")
    added = [
        replace(listed[3], clip=Clip(Path(name))) for name in ("copy.wav", "again.mp3", "silent.wav", "broken.wav")
    ]
    faulty = [*listed[:-1], replace(listed[-1], speaker=listed[6].speaker), *added]
    found = check(faulty, "--json")
    assert [(each["path"], each["of_speaker"], each["kind"]) for each in found["duplicates"]] == [
        ("copy.wav", listed[0].speaker, "exact"),
        ("again.mp3", listed[3].speaker, "encoded again"),
    ]
    assert found["unusable"] == [{"path": "silent.wav", "reason": "silence"}]
    assert len(found["unreadable"]) == 1 and "broken.wav" in found["unreadable"][0]
    assert found["doubtful_labels"] == [
        {"path": str(listed[-1].clip.source), "speaker": listed[6].speaker, "sounds_like": listed[-1].speaker}
    ]
    printed = check(faulty)
    assert all(name in printed for name in ("copy.wav", "again.mp3", "silent.wav", "broken.wav", "sounds like"))


def test_long_recordings_of_one_sitting_are_not_duplicates(listed, check):
    takes = [load(each.clip, 8000).samples for each in listed[:3]]
    for name, order in (("first.wav", (0, 1, 2)), ("second.wav", (2, 0, 1))):
        soundfile.write(name, np.roll(np.concatenate([takes[n] for n in order]), 9000 * order[0]), 8000)
    found = check([Utterance(Clip(Path(name)), "anna") for name in ("first.wav", "second.wav")], "--json")
    assert (found["recordings"], found["duplicates"]) == (2, [])


def test_one_person_under_two_names_is_noticed(listed, check):
    found = check([*listed[:-1], replace(listed[-1], speaker="alias")], "--json")
    assert found["alike_speakers"] == [[listed[-1].speaker, "alias"]]


def test_speakers_shared_with_an_evaluation_list_are_found_by_recording_name_and_voice(listed, check):
    rows = [f"m1,{listed[0].clip.source}", f"{listed[3].speaker},{OTHER}", f"m3,{listed[20].clip.source}"]
    rows += [f"stranger,{each.clip.source}" for each in listed[-3:]]
    Path("enrol.csv").write_text("\n".join(["model,path", *rows]))
    found = check(listed[:20] + listed[21:-3], "--against", "enrol.csv", "--json")
    assert {each["speaker"]: (each["as"], each["evidence"]) for each in found["shared_speakers"]} == {
        listed[0].speaker: ("m1", "recording"),
        listed[3].speaker: (listed[3].speaker, "name"),
        listed[20].speaker: ("m3", "voice"),
    }


def test_a_trial_lists_impostors_are_not_taken_for_its_models(check):
    Path("trials.csv").write_text(f"model,path,label\nm1,{OTHER},target\nm1,{TAKES[0]},nontarget\n")
    found = check([Utterance(Clip(Path(TAKES[0])), "owner")], "--against", "trials.csv", "--json")
    assert found["shared_speakers"] == [{"speaker": "owner", "as": TAKES[0], "evidence": "recording"}]
    assert (found["narrow_band"], found["voices_compared"]) == (0, False)


def test_a_folder_with_nothing_usable_is_reported_and_its_names_stay_text(command):
    Path("people/anna").mkdir(parents=True)
    soundfile.write("people/anna/\x1b[2J[bold].wav", np.zeros(16000), 8000)
    done = command("check", "people")
    assert done.returncode == 0 and "0 usable, of 1" in done.stdout and "training needs 6" in done.stdout
    assert r"\x1b[2J[bold].wav: silence" in done.stdout


def test_a_data_url_is_never_quoted(command, tmp_path):
    url = "data:audio/wav;base64," + "UklGR" * 2000
    (tmp_path / "dev.csv").write_text(f'path,speaker\n"{url}",ann\n')
    for arguments in (["check", tmp_path / "dev.csv"], ["check", url], ["embed", url, "-o", tmp_path / "out.npz"]):
        done = command(*arguments)
        assert done.returncode == 2 and 0 < len(done.stderr) < 400 and "UklGR" not in done.stderr


def test_a_strangers_session_under_a_known_name_is_doubted_in_a_list_of_any_size(check):
    own = [Utterance(Clip(Path(take)), "anna", "monday", PHRASE) for take in TAKES]
    later = [
        Utterance(Clip(Path(SAME)), "anna", "tuesday", PHRASE),
        Utterance(Clip(Path(OTHER)), "anna", "friday", PHRASE),
    ]
    assert check(own + later, "--json")["doubtful_labels"] == [{"path": OTHER, "speaker": "anna", "sounds_like": None}]
    assert [each["path"] for each in check([later[1], *own, later[0]], "--json")["doubtful_labels"]] == [OTHER]


def test_takes_of_other_words_are_found_even_if_their_speaker_says_nothing_else(listed, check, other_words):
    speaker = listed[0].speaker
    wrong = [replace(each, text=listed[0].text) for each in other_words[speaker]]
    faulty = wrong + [each for each in listed if each.speaker != speaker]
    assert [each["path"] for each in check(faulty, "--json")["other_words"]] == [
        str(each.clip.source) for each in wrong
    ]
    assert "Recordings that may say other words (3)" in check(faulty)
