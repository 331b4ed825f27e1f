from dataclasses import replace

import numpy as np

from sayso.lists import read_development
from sayso.runtime.runner import Runner
from sayso.training.corpus import survey
from sayso.training.phrase_fitting import fit_phrase_check, nearly
from tests.samples import OTHER_WORDS, PHRASE, SAME, TAKES


def test_a_nearly_right_text_is_never_the_right_one():
    words, random = ("one", "one", "two"), np.random.default_rng(0)
    assert words not in {nearly(words, random) for _ in range(100)}


def test_a_check_with_useless_weights_is_refitted_to_one_that_works_on_other_voices(bundled, speech):
    work, rows = Runner(), read_development(speech("ar-global") / "dev-small.csv")
    items = survey(work, "a list", rows, "telephone", True).items
    useless = replace(bundled.phrase_check, own=replace(bundled.phrase_check.own, weights=(0.0, 0.0, 0.0, 0.0)))
    assert fit_phrase_check(work, useless, items[:9]).own.weights == useless.own.weights  # Three speakers are too few.
    model = replace(bundled, checks=bundled.checks | {"phrase": fit_phrase_check(work, useless, items)})
    assert model.phrase_check.learnt == useless.learnt  # Digits in Arabic say nothing of how English ones are heard.
    voiceprint = model.enrol(TAKES, PHRASE)
    right, wrong = (model.verify(voiceprint, path).systems["phrase"] for path in (SAME, OTHER_WORDS))
    assert wrong < 0 < right
