"""Each row of each table of transitions, as the manual states it."""

import itertools

import numpy as np
import pytest

from jaxfourier.core.learner import first_that_holds
from jaxfourier.learners import policy as default
from jaxfourier.search.km import policy as km

ROWS = [
    (default, "solved can_decode wants_points can_enlarge", "STOP"),
    (default, "stalled can_decode wants_points can_enlarge", "DECODE"),
    (default, "stalled wants_points can_enlarge", "ENLARGE"),
    (default, "wants_points can_enlarge", "ENLARGE"),
    (default, "wants_points", "GROW"),
    (default, "can_enlarge narrowest", "GROW"),
    (default, "stalled can_enlarge", "NARROW"),
    (default, "stalled wants_points", "NARROW"),
    (default, "stalled narrowest can_enlarge", "STOP"),
    (km, "can_decode can_prove can_probe probe_first can_sample", "DECODE"),
    (km, "can_prove can_probe probe_first can_sample", "PROBE"),
    (km, "can_prove can_probe can_sample", "CHECK"),
    (km, "can_prove probe_first", "CHECK"),
    (km, "can_probe can_sample", "PROBE"),
    (km, "probe_first can_sample", "SAMPLE"),
    (km, "probe_first", "STOP"),
]


def action(policy, true):
    facts = policy.Facts(**{name: np.bool(name in true) for name in policy.Facts.__dataclass_fields__})
    return policy.Action(int(first_that_holds(policy.TRANSITIONS, facts))).name


@pytest.mark.parametrize(("policy", "true", "expected"), ROWS)
def test_a_transition(policy, true, expected):
    assert action(policy, true.split()) == expected


@pytest.mark.parametrize(
    ("policy", "needs"),
    [
        (default, {"DECODE": "can_decode", "ENLARGE": "can_enlarge"}),
        (km, {"DECODE": "can_decode", "PROBE": "can_probe", "CHECK": "can_prove", "SAMPLE": "can_sample"}),
    ],
)
def test_no_policy_asks_what_it_cannot_afford(policy, needs):
    names = list(policy.Facts.__dataclass_fields__)
    for chosen in itertools.product([False, True], repeat=len(names)):
        true = list(itertools.compress(names, chosen))
        assert needs.get(action(policy, true)) in [None, *true]
