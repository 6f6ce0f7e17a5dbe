from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resight.routes.learning import learn_travel_times
from resight.routes.planning import Candidate, plan_route

FAR, OVERLAPPING = {frozenset("ab"): (100, 200)}, {frozenset("ab"): (0, 10)}


def seen(camera, first, score, *, seconds=5, confirmed=False):
    return Candidate(camera, first, first + seconds, score, score >= 0.7, confirmed)


def plan(*candidates, spans=FAR):
    return plan_route(candidates, spans, near_threshold=0.47)


def test_nobody_is_in_two_distant_places_at_once_but_two_views_may_overlap():
    both = seen("a", 0, 0.8), seen("b", 2, 0.9)
    assert plan(*both) == [1]
    assert plan(*both, spans=OVERLAPPING) == plan(*both, spans={}) == [0, 1]
    assert plan(seen("b", 105, 0.9), seen("a", 0, 0.8)) == [1, 0]
    assert plan(seen("b", 104, 0.9), seen("a", 0, 0.8)) == [0]
    assert plan(seen("a", 0, 0.8), seen("a", 1, 0.9)) == [1]


def test_a_camera_that_overlaps_two_distant_ones_does_not_join_them():
    assert plan(seen("a", 0, 0.9), seen("c", 1, 0.9), seen("b", 2, 0.8)) == [0, 1]


def test_a_weak_match_needs_an_anchor_nearby_and_vouches_for_nobody():
    anchor = seen("a", 0, 0.8)
    assert plan(anchor, seen("c", 20, 0.6), seen("d", 5000, 0.69), seen("c", 5020, 0.69)) == [0, 1]
    assert plan(anchor, seen("c", 20, 0.45)) == [0]
    assert plan(seen("a", 0, 0.69), seen("c", 20, 0.69)) == plan() == []
    walk = [seen("c", 50 * n, 0.56) for n in range(1, 10)]
    assert plan(anchor, *walk) == [0, 1]


def test_a_usual_travel_time_lends_more_than_an_unknown_one():
    both = seen("a", 0, 0.8), seen("b", 905, 0.6)
    assert plan(*both, spans={}) == [0]
    assert plan(*both, spans={frozenset("ab"): (880, 920)}) == [0, 1]


def test_weak_matches_never_outvote_a_likely_one_nor_those_a_confirmed_one():
    weak = [seen("b", 10 * n, 0.69) for n in range(1, 6)]
    assert plan(seen("a", 0, 0.7), *weak) == [0]
    confirmed = seen("a", 0, 1, confirmed=True)
    assert plan(confirmed, *(each._replace(score=0.99, anchor=True) for each in weak)) == [0]
    assert plan(confirmed, seen("b", 1, 1, confirmed=True)) == [0, 1]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.builds(seen, st.sampled_from("abc"), st.integers(0, 400), st.floats(0.3, 0.99)), max_size=12)
)
def test_any_two_stops_can_both_be_reached(candidates):
    stops = [candidates[n] for n in plan(*candidates)]
    assert bool(stops) == any(each.anchor for each in candidates)
    for earlier, later in combinations(stops, 2):
        assert earlier.first_seconds <= later.first_seconds
        if {earlier.camera, later.camera} == {"a", "b"}:
            assert later.first_seconds - earlier.last_seconds >= 100


def test_learning_withstands_some_false_matches_and_needs_enough_journeys():
    searches = [(seen("b", t, 1), [seen("a", t + 105 + t / 1000, 0.8)]) for t in range(0, 40_000, 1000)]
    false = [(seen("a", 50_000, 1), [seen("b", 50_000 + gap, 0.8)]) for gap in (300, 550)]
    (time,) = learn_travel_times(searches + false)
    assert (time.camera, time.other_camera, time.journeys) == ("a", "b", 42)
    assert (time.min_seconds, time.max_seconds) == pytest.approx((50, 133), abs=2)
    assert learn_travel_times(searches[:19] * 2) == []
