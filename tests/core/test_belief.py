"""The belief algebra against py_dempster_shafer, and its defined edge cases."""

from functools import reduce

import numpy as np
import pyds
import pytest

from napari_evidence.belief import MAX_FRAME, RULES, MassFunction, combine, conflict

PIXELS = 4


def subsets(frame):
    return [frozenset(h for bit, h in enumerate(frame) if index >> bit & 1) for index in range(2 ** len(frame))]


def random_source(frame, rng):
    masses = rng.random((2 ** len(frame), PIXELS)) * (rng.random((2 ** len(frame), PIXELS)) < 0.6)
    masses[0], masses[-1] = 0, 0.05
    return MassFunction(frame, masses / masses.sum(0))


def as_pyds(source, pixel):
    return pyds.MassFunction(dict(zip(subsets(source.frame), source.masses[:, pixel], strict=True)))


@pytest.mark.parametrize("frame", ["a", "ab", "abc", "abcde"])
def test_measures_agree_with_pyds(frame):
    source = random_source(frame, np.random.default_rng(0))
    for pixel in range(PIXELS):
        peer = as_pyds(source, pixel)
        for index, subset in enumerate(subsets(frame)):
            assert source[subset][pixel] == pytest.approx(peer[subset])
            assert source.belief(subset)[pixel] == pytest.approx(peer.bel(subset))
            assert source.belief()[index, pixel] == pytest.approx(peer.bel(subset))
            assert source.plausibility(subset)[pixel] == pytest.approx(peer.pl(subset))
            assert source.plausibility()[index, pixel] == pytest.approx(peer.pl(subset))
            assert source.commonality()[index, pixel] == pytest.approx(peer.q(subset))
        assert source.pignistic()[:, pixel] == pytest.approx([peer.pignistic()[h] for h in frame])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("frame", "count"), [("ab", 2), ("abc", 3), ("abcd", 5)])
def test_rules_agree_with_pyds(frame, count, rule):
    rng = np.random.default_rng(count)
    sources = [random_source(frame, rng) for _ in range(count)]
    for pixel in range(PIXELS):
        peers = [as_pyds(source, pixel) for source in sources]
        conjunctive = reduce(lambda a, b: a.combine_conjunctive(b, normalization=False), peers)
        peer = reduce(lambda a, b: a & b, peers) if rule == "dempster" else conjunctive
        expected = [peer[subset] for subset in subsets(frame)]
        if rule == "yager":
            expected[0], expected[-1] = 0, expected[-1] + expected[0]
        assert combine(*sources, rule=rule).masses[:, pixel] == pytest.approx(expected, abs=1e-12)
        assert conflict(*sources)[pixel] == pytest.approx(conjunctive[frozenset()])


@pytest.mark.parametrize("rule", RULES)
def test_moebius_inversion_recovers_the_masses(rule):
    rng = np.random.default_rng(1)
    source = combine(random_source("abcd", rng), random_source("abcd", rng), rule=rule)
    for back in (
        MassFunction.from_belief("abcd", source.belief()),
        MassFunction.from_plausibility("abcd", source.plausibility()),
    ):
        np.testing.assert_allclose(back.masses, source.masses, atol=1e-12)


def test_total_conflict_is_ignorance_at_that_pixel_alone():
    first, second = MassFunction("ab", {"a": 1}), MassFunction("ab", {"a": [0, 0.5], "b": [1, 0.5]})
    np.testing.assert_array_equal(combine(first, second).masses.T, [[0, 0, 0, 1], [0, 1, 0, 0]])
    np.testing.assert_allclose(conflict(first, second), [1, 0.5])
    np.testing.assert_allclose(combine(first, second, rule="unnormalised").pignistic().T, [[0.5, 0.5], [1, 0]])


def test_thousands_of_conflicting_sources_do_not_underflow():
    first, second = (MassFunction("ab", {h: 0.9, ("a", "b"): 0.1}) for h in "ab")
    assert combine(*[first] * 1001, *[second] * 1000).masses == pytest.approx([0, 10 / 11, 1 / 11, 0])


def test_discounting_runs_from_ignorance_to_full_trust():
    source = MassFunction("abc", {"a": 0.5, ("b", "c"): 0.5})
    discounted = source.discount([0, 0.4, 1])
    np.testing.assert_array_equal(discounted.masses[:, 0], MassFunction("abc").masses)
    assert discounted["b", "c"] == pytest.approx([0, 0.2, 0.5])
    np.testing.assert_array_equal(discounted.masses[:, 2], source.masses)


def test_inputs_are_copied():
    masses = np.array([0, 0.5, 0.25, 0.25])
    source = MassFunction("ab", masses)
    masses[:] = 0
    assert source["a"] == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MassFunction(range(MAX_FRAME + 1)), "hypotheses"),
        (lambda: MassFunction(range(16), {0: np.broadcast_to(1.0, (10_000, 10_000))}), "block by block"),
        (lambda: MassFunction("aa"), "distinct"),
        (lambda: MassFunction("ab", {"c": 1}), "not in the frame"),
        (lambda: MassFunction("ab", {"a": 0.5}), "sum to 1"),
        (lambda: MassFunction("ab", {"a": 1.5, "b": -0.5}), "from 0 to 1"),
        (lambda: MassFunction("ab", {"a": np.nan}), "from 0 to 1"),
        (lambda: MassFunction("ab", [0.5, 0.5]), "4 subsets"),
        (lambda: MassFunction("ab").discount(2), "alpha"),
        (lambda: combine(MassFunction("ab"), MassFunction("ba")), "one frame"),
        (lambda: combine(MassFunction("ab"), rule="mean"), "rule"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
