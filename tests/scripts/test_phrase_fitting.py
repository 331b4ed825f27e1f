from dataclasses import replace

import numpy as np
import pytest

from sayso.checks.own_words import packaged
from sayso.lists import read_development
from sayso.runtime.runner import Runner
from sayso.training.corpora.corpus import survey
from scripts.phrase_fitting import NEAR_MISSES, fit_phrase_check, fit_weights, missed, near_miss
from tests.samples import OTHER_WORDS, PHRASE, SAME, TAKES


@pytest.mark.parametrize("kind", NEAR_MISSES)
def test_a_near_miss_is_never_the_right_text(kind):
    words, random = ("one", "one", "two"), np.random.default_rng(0)
    assert words not in {near_miss(words, kind, words, random) for _ in range(100)}
    assert words not in {missed(words, kind, random) for _ in range(100)}


def test_the_planted_weights_of_two_questions_are_found():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 20000))
    odds = 1 / (np.exp(-(3 * a + 1)) + np.exp(-(2 - 2 * b)))
    right = random.random(len(odds)) < odds / (1 + odds)
    measured = [({"a": x, "b": y, "offset": 1.0}, each) for x, y, each in zip(a, b, right, strict=True)]
    found = fit_weights(measured, {"first": {"a": 0.0, "offset": 0.0}, "second": {"b": 0.0, "offset": 0.0}})
    prior_odds = np.log(right.mean() / (1 - right.mean()))  # A likelihood ratio leaves these out.
    assert found["first"] == pytest.approx({"a": 3, "offset": 1 - prior_odds}, abs=0.2)
    assert found["second"] == pytest.approx({"b": -2, "offset": 2 - prior_odds}, abs=0.2)


def test_a_check_with_useless_weights_is_refitted_to_one_that_works_on_other_voices(bundled, speech):
    work, rows = Runner(), read_development(speech("ar-global") / "dev-small.csv")
    items = survey(work, "a list", rows, "telephone", True).items
    useless = replace(bundled.phrase_check, own=replace(packaged(), weights={}))
    assert fit_phrase_check(work, useless, items[:9]).own.weights == useless.own.weights  # Three speakers are too few.
    model = replace(bundled, checks=bundled.checks | {"phrase": fit_phrase_check(work, useless, items)})
    assert model.phrase_check.learnt == useless.learnt  # Digits in Arabic say nothing of how English ones are heard.
    voiceprint = model.enrol(TAKES, PHRASE)
    right, wrong = (model.verify(voiceprint, path).systems["phrase"] for path in (SAME, OTHER_WORDS))
    assert wrong < 0 < right
