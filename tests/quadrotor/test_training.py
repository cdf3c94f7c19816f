import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk
from hpckit.quadrotor.options import Protocol
from hpckit.quadrotor.training import Training


def by_the_paper(uses_confidence, scores, confidence):
    """M for manual and S for shared, for each of 20 trials."""
    modes = "MM"
    while len(modes) < 15:
        k = len(modes) - 1
        change, high, sure = scores[k] - scores[k - 1], scores[k] > 810, confidence[k] > 56
        if abs(change) > 186:
            modes += "MM" if change > 0 else "SS"
        elif uses_confidence and high != sure:
            modes += "MM" if high else "MSS"
        else:
            modes += "M" if high else "SS"
    return modes[:15] + "M" * 5


@given(
    scores=st.lists(st.sampled_from([0, 623, 624, 810, 811, 996, 997]), min_size=20, max_size=20),
    confidence=st.lists(st.sampled_from([0, 56, 57]), min_size=20, max_size=20),
)
def test_both_policies_follow_the_paper(scores, confidence):
    training, shared = Training(Protocol(), 20, np.array([0, 1])), []
    for score, sure in zip(scores, confidence, strict=True):
        shared.append(training.shared)
        training.record(np.full(2, score), np.full(2, sure))
    modes = ["".join("MS"[int(own)] for own in person) for person in np.transpose(shared)]
    assert modes == [by_the_paper(uses, scores, confidence) for uses in (False, True)]


def test_a_table_of_ones_own():
    table = [{"modes": ["shared", "shared", "manual"]}]
    protocol = {"groups": {"mine": table}, "first_manual": 3, "last_manual": 1}
    flights = hk.simulate("quadrotor", participants=1, trials=9, setup={"protocol": protocol})
    assert "".join(mode[0] for mode in flights["mode"].values) == "mmmssmssm"


def test_a_table_with_a_gap_is_refused():
    with pytest.raises(hk.HpckitError, match="No rule fits change down, score high"):
        Protocol.checked(groups={"mine": [{"score": "low", "modes": ["shared"]}]})
