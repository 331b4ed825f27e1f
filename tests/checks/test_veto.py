"""A user's own check, in every call of the library."""

from dataclasses import replace

import pytest

import sayso
from tests.samples import PHRASE, SAME, TAKES


@pytest.fixture(scope="module")
def owner(bundled):
    return bundled.enrol(TAKES, PHRASE)


def calls(model, owner):
    yield lambda: model.verify(owner, SAME)
    yield lambda: model.compare(TAKES[1], SAME)
    yield lambda: model.identify([owner], SAME)[0]
    yield lambda: model.check_take(SAME, PHRASE)


@pytest.mark.parametrize("passes", [True, False])
def test_it_can_refuse_and_changes_nothing_else(passes, bundled, owner):
    guarded = bundled.with_check("synthetic", lambda recording: passes).with_check("other", lambda recording: True)
    refusal = {"decision": "reject", "reason": "synthetic", "advice": "this recording cannot be accepted"}
    for plain, checked in zip(calls(bundled, owner), calls(guarded, owner), strict=True):
        expected = plain()
        assert expected.decision == "accept"
        unsure = {"verdict": "unsure"} if isinstance(expected, sayso.Comparison) else {}
        assert checked() == (expected if passes else replace(expected, **refusal, **unsure))


@pytest.mark.parametrize("broken", [lambda _: 1 / 0, lambda _: None, lambda _: 0.9, lambda _: "no"])
def test_one_that_breaks_gives_no_result(broken, bundled, owner):
    for call in calls(bundled.with_check("synthetic", broken), owner):
        with pytest.raises(sayso.CheckError, match="'synthetic'"):
            call()


def test_it_hears_the_full_band_and_stays_out_of_the_models_file(bundled, owner):
    guarded = bundled.with_check("narrow", lambda recording: not sayso.audio.is_narrow(recording.audio(16000)))
    assert guarded.verify(owner, SAME).decision == "accept"
    assert guarded.verify(owner, sayso.audio.load(SAME, 8000)).reason == "narrow"
    assert guarded.to_bytes() == bundled.to_bytes()


def test_its_reason_must_be_a_code(bundled):
    for reason in ("", "Not a code"):
        with pytest.raises(sayso.SaysoError, match="lower-case"):
            bundled.with_check(reason, bool)
