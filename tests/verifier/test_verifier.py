"""The library's calls, with the bundled model."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import sayso
from sayso import storage
from sayso.lists import read_enrolled_trials, read_enrolment
from sayso.text import DIGITS
from sayso.training import summary
from tests.samples import OTHER, OTHER_WORDS, PHRASE, RATE, SAME, TAKES, samples_of


@pytest.fixture(scope="module")
def owner(bundled):
    return bundled.enrol(TAKES, PHRASE)


@pytest.fixture(scope="module")
def plain(bundled, owner):
    return bundled.verify(owner, SAME)


def outcome(result):
    return result.decision, result.reason


def test_an_own_phrase_takes_both_the_voice_and_the_words(bundled, owner, plain):
    assert outcome(plain) == ("accept", None) and plain.score >= plain.threshold
    assert outcome(bundled.verify(owner, OTHER)) == ("reject", "different_voice")
    assert outcome(bundled.verify(owner, OTHER_WORDS)) == ("reject", "wrong_words")


def test_the_phrases_halves_swapped_are_the_wrong_words(bundled, owner):
    speech = samples_of(SAME)
    assert outcome(bundled.verify(owner, (np.roll(speech, len(speech) // 2), RATE))) == ("reject", "wrong_words")


def test_free_speech_goes_by_voice_alone(bundled):
    voiceprint = bundled.enrol(TAKES)
    same, other_words, other = (bundled.verify(voiceprint, path) for path in (SAME, OTHER_WORDS, OTHER))
    assert same.score > 0 and outcome(other) == ("reject", "different_voice")
    assert other_words.score > other.score and "phrase" not in other_words.systems


def test_prompted_digits_need_no_training(bundled, speech):
    folder, voiceprints, outcomes = speech("fsdd-prompted"), {}, {}
    for name in ("matched", "wrong-text"):
        takes, trials = read_enrolled_trials(folder / "enrol.csv", folder / f"trials-{name}.csv")
        rows = np.flatnonzero(trials.model_index < 3)
        for label in (0, 1) if name == "matched" else (0,):
            for row in np.random.default_rng(0).choice(rows[trials.labels[rows] == label], 15, replace=False):
                model, test = trials.models[trials.model_index[row]], trials.tests[trials.test_index[row]]
                if model not in voiceprints:
                    voiceprints[model] = bundled.enrol(*zip(*((t.clip, t.text) for t in takes[model]), strict=True))
                outcomes.setdefault((name, label), []).append(bundled.verify(voiceprints[model], test.clip, test.text))
    genuine, impostors, wrong = outcomes["matched", 1], outcomes["matched", 0], outcomes["wrong-text", 0]
    assert sum(result.decision == "accept" for result in genuine) >= 11
    assert sum(result.decision == "accept" for result in impostors) <= 1
    assert sum(result.reason == "wrong_words" for result in wrong) >= 13

    prompt = bundled.prompt(voiceprints[model]).split()
    assert len(prompt) == 8 and set(prompt) <= set(DIGITS)
    assert set(" ".join(bundled.enrolment_prompts()).split()) == set(DIGITS)


def test_a_prompt_fails_when_one_of_its_digits_goes_unsaid(bundled, speech):
    takes = next(iter(read_enrolment(speech("fsdd-prompted") / "enrol.csv").values()))
    voiceprint, reasons = bundled.enrol([take.clip for take in takes], [take.text for take in takes]), []
    for take in takes:
        assert bundled.verify(voiceprint, take.clip, take.text).decision == "accept"
        for digit in ("zero", "one", "four", "seven"):
            texts = f"{digit} {take.text}", f"{take.text} {digit}"
            reasons += [bundled.verify(voiceprint, take.clip, text).reason for text in texts]
    assert reasons.count("wrong_words") >= 0.85 * len(reasons)


def test_a_text_is_checked_or_refused_and_never_passed_over(bundled, owner, plain):
    assert bundled.verify(owner, SAME, f"  {PHRASE.upper()}!!").score == plain.score
    assert outcome(bundled.verify(owner, SAME, "2 5 7 0")) == ("reject", "wrong_words")
    for text, cause in (("open sesame", "cannot check the words"), ("?!", "holds no words"), ("one " * 41, "40 words")):
        with pytest.raises(sayso.TextError, match=cause):
            bundled.verify(owner, SAME, text)
    with pytest.raises(sayso.TextError, match="a prompt needs"):
        bundled.prompt(owner)


@pytest.mark.parametrize(
    "change",
    [lambda x: x / 300, lambda x: x * 3, lambda x: -x, lambda x: x / 2 + 0.3, lambda x: x.astype(np.float64)],
    ids=["quiet", "loud", "inverted", "offset", "float64"],
)
def test_level_and_offset_leave_the_score_alone(change, bundled, owner):
    before, after = (bundled.verify(owner, (x, RATE)) for x in (samples_of(SAME), change(samples_of(SAME))))
    assert after.score == pytest.approx(before.score, abs=1e-3)


@pytest.mark.parametrize("hiss", [0, 1e-4], ids=["digital", "faint hiss"])
def test_long_silence_around_the_phrase_changes_no_decision(hiss, bundled, owner):
    for path in (SAME, OTHER, OTHER_WORDS):
        padded = np.pad(samples_of(path), 30 * RATE)
        padded += np.random.default_rng(0).normal(0, hiss, len(padded))
        assert outcome(bundled.verify(owner, (padded, RATE))) == outcome(bundled.verify(owner, path))


def test_a_minute_of_speech_is_too_long_for_a_phrase(bundled, owner):
    assert outcome(bundled.verify(owner, (np.tile(samples_of(SAME), 20), RATE))) == ("retry", "too_long")


def test_a_stricter_rate_raises_the_threshold_and_not_the_score(bundled, owner, plain):
    loose = bundled.verify(owner, SAME, far=0.05)
    assert loose.score == plain.score and loose.threshold < plain.threshold and (loose.far, plain.far) == (0.05, 0.005)
    for audio in (SAME, (np.zeros(RATE), RATE)):
        with pytest.raises(sayso.SaysoError, match="would take about"):
            bundled.verify(owner, audio, far=1e-9)


def test_a_search_gives_the_same_scores_and_a_higher_threshold(bundled):
    voiceprints = [bundled.enrol([OTHER]), bundled.enrol(TAKES)]
    alone = [bundled.verify(each, SAME) for each in voiceprints]
    found = bundled.identify(iter(voiceprints * 150), SAME)
    assert [result.score for result in found] == pytest.approx([result.score for result in alone] * 150, abs=1e-3)
    assert found[1].threshold > alone[1].threshold and bundled.identify([], SAME) == []


def test_a_take_joins_an_enrolment_if_it_has_the_voice_and_the_words(bundled):
    earlier = [(take, PHRASE) for take in TAKES[:2]]
    assert outcome(bundled.check_take(TAKES[2], PHRASE, earlier)) == ("accept", None)
    assert bundled.check_take(OTHER, PHRASE, earlier).decision == "reject"
    assert outcome(bundled.check_take(OTHER_WORDS, PHRASE, earlier)) == ("reject", "wrong_words")


def test_the_phrase_check_believes_real_callers(bundled, speech):
    model, folder, passed = bundled, speech("calls-global"), {0: [], 1: []}
    takes, trials = read_enrolled_trials(folder / "enrol.csv", folder / "trials-wrong-text.csv")
    for number, name in enumerate(trials.models[:30]):
        voiceprint = model.enrol([takes[name][0].clip], takes[name][0].text)
        for row in np.flatnonzero(trials.model_index == number):
            result = model.verify(voiceprint, trials.tests[trials.test_index[row]].clip)
            passed[trials.labels[row]].append(result.systems.get("phrase", 0) > 0)
    assert np.mean(passed[1]) > 0.9 and np.mean(passed[0]) < 0.06


def test_info_names_only_a_rate_that_every_kind_of_trial_takes(bundled, owner):
    named = float(summary.description(bundled)[-1].split()[-1].rstrip("."))
    assert named == summary.facts(bundled)["strictest_far"] < bundled.default_far
    assert bundled.verify(owner, SAME, far=named).far == bundled.compare(TAKES[0], SAME, far=named).far == named


def test_a_first_take_of_digits_is_not_refused_for_an_accent(bundled, speech):
    takes = [take for own in read_enrolment(speech("fsdd-prompted") / "enrol.csv").values() for take in own]

    def refused(text_of):
        return np.mean([bundled.check_take(take.clip, text_of(take.text)).reason == "wrong_words" for take in takes])

    assert refused(str) < 0.06 and refused(lambda text: " ".join(reversed(text.split()))) > 0.9


@pytest.mark.parametrize("takes", [[], TAKES[0], b"RIFF", None])
def test_enrolment_takes_a_list_of_recordings(takes, bundled):
    with pytest.raises(sayso.SaysoError, match="a list of one or more recordings"):
        bundled.enrol(takes)


def test_threads_and_processes_can_share_a_model(bundled, owner, plain):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: bundled.verify(owner, SAME).score, range(8))) == {plain.score}
    assert pickle.loads(pickle.dumps(bundled)).verify(owner, SAME).score == plain.score


def test_a_saved_model_and_voiceprint_give_the_same_result(bundled, owner, plain, tmp_path):
    bundled.save(tmp_path / "copy.sayso")
    assert (tmp_path / "copy.sayso").stat().st_size < 24.65e6
    again = sayso.load(tmp_path / "copy.sayso").verify(sayso.Voiceprint.from_bytes(owner.to_bytes()), SAME)
    assert again == plain and math.isfinite(again.score)


def flipped(data):
    return data[:-1000] + bytes([data[-1000] ^ 4]) + data[-999:]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "no Sayso header"),
        (lambda data: b"path,speaker\n", "no Sayso header"),
        (lambda data: data[: len(data) // 2], "cut off"),
        (flipped, "checksum"),
        (lambda data: storage.dumps((), format=99), "newer Sayso"),
        (lambda data: storage.dumps((), format=storage.header(data)["format"]), "not a (model|voiceprint)"),
    ],
    ids=["empty", "a list", "cut off", "a bit flipped", "from the future", "something else"],
)
def test_a_damaged_model_or_voiceprint_is_refused(damage, cause, bundled, owner, tmp_path):
    (tmp_path / "bank.sayso").write_bytes(damage(bundled.to_bytes()))
    with pytest.raises(sayso.ModelError, match=f"bank.sayso.*{cause}"):
        sayso.load(tmp_path / "bank.sayso")
    with pytest.raises(sayso.ModelError, match=cause):
        sayso.Voiceprint.from_bytes(damage(owner.to_bytes()))


def test_another_models_voiceprint_is_refused_whatever_the_audio(bundled, owner):
    other = replace(bundled, default_far=0.01)
    for audio in (SAME, (np.zeros(RATE), RATE)):
        with pytest.raises(sayso.ModelError, match=f"made by model {bundled.id}, not {other.id}"):
            other.verify(owner, audio)
    with pytest.raises(sayso.ModelError, match="enrol again"):
        other.identify([owner], SAME)


@pytest.mark.parametrize("text", [PHRASE, "2 5 7 0"], ids=["own phrase", "learnt words"])
def test_no_score_depends_on_the_rate_and_no_rate_lets_other_words_in(text, bundled, owner):
    for audio in (OTHER_WORDS, OTHER):
        results = [bundled.verify(owner, audio, text, far) for far in (0.005, 0.1, 0.2, 0.5)]
        assert len({result.score for result in results}) == 1
    assert outcome(bundled.verify(owner, OTHER_WORDS, text, far=0.5)) == ("reject", "wrong_words")


@pytest.mark.parametrize("size", [20, 21, 300])
def test_a_reason_does_not_depend_on_the_length_of_the_search(size, bundled, owner):
    alone = bundled.verify(owner, OTHER_WORDS)
    found = bundled.identify([owner] * size, OTHER_WORDS, PHRASE)
    assert {result.reason for result in found} == {alone.reason} == {"wrong_words"}
    assert [result.score for result in found] == pytest.approx([alone.score] * size, abs=1e-3)


@pytest.mark.parametrize("text", [None, PHRASE, "1 2 3 4"], ids=["free speech", "own phrase", "digits"])
def test_takes_are_added_and_withdrawn_without_the_others_audio(text, bundled):
    def kept(voiceprint):
        return sayso.Voiceprint.from_bytes(voiceprint.to_bytes(observations=True))

    mixed = kept(bundled.add_take(kept(bundled.enrol([TAKES[0], SAME], text)), TAKES[1]))
    assert bundled.withdraw_take(mixed, 1).to_bytes() == bundled.enrol(TAKES[:2], text).to_bytes() != mixed.to_bytes()


def test_a_take_in_another_voice_is_named_and_refused(bundled):
    with pytest.raises(sayso.UnusableAudio, match=r"^take 2: this is not the voice") as refusal:
        bundled.enrol([TAKES[0], OTHER, TAKES[1]], PHRASE)
    assert refusal.value.reason == "different_voice"
    with pytest.raises(sayso.UnusableAudio, match=r"^take 4"):
        bundled.add_take(bundled.enrol(TAKES, PHRASE), OTHER)


def test_a_voiceprint_is_kept_compact_unless_asked_and_then_cannot_be_changed(bundled, owner):
    data = owner.to_bytes()
    assert len(data) < 130_000 < len(owner.to_bytes(observations=True))
    with pytest.raises(sayso.ModelError, match="without its takes' observations"):
        bundled.add_take(sayso.Voiceprint.from_bytes(data), SAME)
    for voiceprint, index in ((owner, 3), (bundled.enrol(TAKES[:1]), 0)):
        with pytest.raises(sayso.SaysoError, match="cannot withdraw"):
            bundled.withdraw_take(voiceprint, index)


def test_the_phrase_checks_numbers_are_the_models_own(bundled, plain, tmp_path):
    check = bundled.phrase_check
    weights = {question: each | {"offset": each["offset"] + 1} for question, each in check.own.weights.items()}
    kinder = replace(check, own=replace(check.own, weights=weights))
    replace(bundled, checks=bundled.checks | {"phrase": kinder}).save(tmp_path / "kinder.sayso")
    model = sayso.load(tmp_path / "kinder.sayso")
    assert model.id != bundled.id
    assert model.verify(model.enrol(TAKES, PHRASE), SAME).systems["phrase"] == pytest.approx(
        plain.systems["phrase"] + 1
    )
