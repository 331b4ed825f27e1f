import numpy as np
import pytest

from sayso.decision.quality import Qualities, measures
from sayso.frontend.degradations import Degradations

HUMMING = Degradations(intrusion=0.8, shape=(10.0, *[0.0] * 49, 5.0))


def measured(voice, test):
    one = np.zeros(1, int)
    return {name: float(values[0]) for name, values in measures(voice, test, one, one, np.zeros(1)).items()}


def recording(degradations=HUMMING, pitch=300, seconds=2, words=()):
    return Qualities.of_recording(seconds, 20, pitch, degradations, words)


def test_only_what_both_sides_have_counts():
    both, one = measured(recording(), recording()), measured(recording(Degradations(), 120), recording())
    names = "intrusion", "resonances", "spectral_lines", "high_pitch"
    assert [both[name] for name in names] == pytest.approx([0.8, 1, 0.5, 2 * np.log(1.5)])
    assert [one[name] for name in names] == [0, 0, 0, 0]


def test_a_voiceprint_that_kept_no_quality_is_taken_to_share_the_tests():
    assert measured(recording(None, None), recording()) == measured(recording(), recording())


def test_takes_add_their_seconds_and_lengths_stop_where_the_data_do():
    pooled = Qualities.stack([recording(seconds=3), recording(Degradations(), seconds=5)]).pooled()
    found = measured(pooled, recording(seconds=1e6))
    assert (found["enrolment_seconds"], found["test_seconds"], found["intrusion"]) == pytest.approx(
        (*np.log([2, 3]), 0.4)
    )


def test_a_text_is_shared_unless_both_are_known_and_differ():
    texts = ("open", "sesame"), ("other",), ()
    assert [measured(recording(words=texts[0]), recording(words=each))["shared_text"] for each in texts] == [1, 0, 1]
