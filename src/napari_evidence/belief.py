"""Dempster-Shafer algebra on any finite frame, for one observation or for every pixel at once.

A subset of the frame is written as one hypothesis, or as a tuple or set of them. Wherever an array runs over all
subsets, it does so along axis 0, and bit i of the index says whether the subset holds hypothesis i of the frame.

Examples
--------
>>> frame = ("cell", "ground")
>>> bright = MassFunction(frame, {"cell": 0.6, frame: 0.4})
>>> smooth = MassFunction(frame, {"ground": 0.5, frame: 0.5})
>>> both = combine(bright, smooth)
>>> print(f"{both.belief('cell'):.3f} to {both.plausibility('cell'):.3f}, conflict {conflict(bright, smooth):.1f}")
0.429 to 0.714, conflict 0.3
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["MAX_FRAME", "MAX_VALUES", "RULES", "MassFunction", "combine", "conflict"]

MAX_FRAME = 20
"""The most hypotheses in a frame. A frame of n has 2**n subsets, and each is stored."""
MAX_VALUES = 2**27
"""The most subsets times pixels in one mass function: 1 GiB."""
RULES = ("dempster", "unnormalised", "yager")
_ROUNDING = 1e-5  # wide enough for masses that were float32


class MassFunction:
    """Masses on the subsets of a frame, which are not negative and sum to 1.

    Parameters
    ----------
    frame
        The hypotheses, of which exactly one is true.
    masses
        The mass of each focal subset, as numbers or as arrays that broadcast to one shape; or one array over all
        subsets. The default is total ignorance: all mass on the frame.

    Examples
    --------
    >>> pixels = MassFunction("ab", {"a": [0.9, 0.2], ("a", "b"): [0.1, 0.8]})
    >>> pixels.shape, pixels["a"], pixels.plausibility("b")
    ((2,), array([0.9, 0.2]), array([0.1, 0.8]))
    """

    def __init__(self, frame: Iterable[Hashable], masses: Mapping[Any, ArrayLike] | ArrayLike | None = None) -> None:
        self.frame = _checked_frame(frame)
        masses = {self.frame: 1.0} if masses is None else masses
        if isinstance(masses, Mapping):
            shape = np.broadcast_shapes(*map(np.shape, masses.values()))
            _check_size(self.frame, shape)
            values = np.zeros((2 ** len(self.frame), *shape))
            for subset, mass in masses.items():
                values[self._index(subset)] += mass
        else:
            values = _over_subsets(self.frame, masses)
        if not np.all(values >= -_ROUNDING):
            raise ValueError(f"Masses must be numbers from 0 to 1; got {values.min():g}.")
        total = np.maximum(values, 0, out=values).sum(0)
        if not np.all(np.abs(total - 1) <= _ROUNDING):
            worst = np.ravel(total)[np.abs(total - 1).argmax()]
            raise ValueError(f"Masses must sum to 1; got {worst:g}. Put what is undecided on the whole frame.")
        values /= total
        values.flags.writeable = False
        self.masses = values
        """The read-only masses of all subsets, of shape (2**n, *shape)."""

    @classmethod
    def from_belief(cls, frame: Iterable[Hashable], belief: ArrayLike) -> MassFunction:
        """Möbius inversion: m(A) = sum of (-1)^|A - B| Bel(B) over the subsets B of A, and m(empty) = 1 - Bel(frame).

        >>> MassFunction.from_belief("ab", [0, 0.5, 0.25, 1]).masses
        array([0.  , 0.5 , 0.25, 0.25])
        """
        frame = _checked_frame(frame)
        masses = _sum_over_subsets(_over_subsets(frame, belief), sign=-1)
        masses[0] += 1 - masses.sum(0)
        return cls(frame, masses)

    @classmethod
    def from_plausibility(cls, frame: Iterable[Hashable], plausibility: ArrayLike) -> MassFunction:
        """The inverse of `plausibility()`, through Bel(A) = Pl(frame) - Pl(not A)."""
        frame = _checked_frame(frame)
        values = _over_subsets(frame, plausibility)
        return cls.from_belief(frame, values[-1] - values[::-1])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the pixels; () for one observation."""
        return self.masses.shape[1:]

    def __getitem__(self, subset: Any) -> np.ndarray:
        """The mass on exactly this subset."""
        return self.masses[self._index(subset)]

    def __repr__(self) -> str:
        return f"MassFunction(frame={self.frame}, shape={self.shape})"

    def belief(self, subset: Any = None) -> np.ndarray:
        """Bel(A), the mass on the non-empty subsets of A. Without a subset, the belief in every subset."""
        if subset is None:
            masses = self.masses.copy()
            masses[0] = 0
            return _sum_over_subsets(masses)
        every = np.arange(len(self.masses))
        return self.masses[(every > 0) & (every & ~self._index(subset) == 0)].sum(0)

    def plausibility(self, subset: Any = None) -> np.ndarray:
        """Pl(A), the mass on the subsets that meet A. Without a subset, the plausibility of every subset."""
        if subset is None:
            belief = self.belief()
            return belief[-1] - belief[::-1]
        return self.masses[np.arange(len(self.masses)) & self._index(subset) != 0].sum(0)

    def commonality(self) -> np.ndarray:
        """q(A), the mass on the supersets of A, for every subset."""
        return _sum_over_subsets(self.masses[::-1].copy())[::-1]

    def pignistic(self) -> np.ndarray:
        """The probability of each hypothesis, of shape (n, *shape): each mass shared equally among its members.

        Mass on the empty set is normalised away. Where it is all there is, every hypothesis gets 1 / n.

        >>> MassFunction("ab", {"a": 0.5, ("a", "b"): 0.5}).pignistic()
        array([0.75, 0.25])
        """
        members = np.arange(len(self.masses)) >> np.arange(len(self.frame))[:, None] & 1
        shares = np.tensordot(members / np.maximum(members.sum(0), 1), self.masses, 1)
        total = shares.sum(0)
        return np.divide(shares, total, out=np.full_like(shares, 1 / len(self.frame)), where=total > 0)

    def discount(self, alpha: ArrayLike) -> MassFunction:
        """Trust this source to the degree alpha: scale its masses by alpha, and add 1 - alpha to the frame.

        >>> MassFunction("ab", {"a": 1}).discount(0.75).masses
        array([0.  , 0.75, 0.  , 0.25])
        """
        alpha = np.asarray(alpha, float)
        if not np.all((alpha >= 0) & (alpha <= 1)):
            raise ValueError(f"alpha must be from 0 to 1; got {alpha.min():g} to {alpha.max():g}.")
        shape = np.broadcast_shapes(self.shape, alpha.shape)
        _check_size(self.frame, shape)
        masses = _align(self.masses, shape) * alpha
        masses[-1] += 1 - alpha
        return MassFunction(self.frame, masses)

    def _index(self, subset: Any) -> int:
        members = subset if isinstance(subset, tuple | list | set | frozenset) else (subset,)
        if unknown := [member for member in members if member not in self.frame]:
            raise ValueError(f"{unknown[0]!r} is not in the frame {self.frame}. Write several hypotheses as a tuple.")
        return sum({1 << self.frame.index(member) for member in members})


def combine(*sources: MassFunction, rule: str = "dempster") -> MassFunction:
    """Combine independent sources on one frame.

    The conjunctive mass of A is the sum of m1(A1) ... mJ(AJ) over all choices of subsets whose intersection is A.
    The rules differ in what becomes of the conflict, which is the conjunctive mass of the empty set:

    - "dempster" drops it and scales the rest up to 1;
    - "unnormalised" leaves it on the empty set;
    - "yager" moves it to the frame, once, after all the sources are combined.

    At total conflict Dempster's rule is undefined. There it gives total ignorance, as Yager's does.

    >>> yes, no = MassFunction("yn", {"y": 1}), MassFunction("yn", {"n": 1})
    >>> combine(yes, no).masses, combine(yes, no, rule="unnormalised").masses
    (array([0., 0., 0., 1.]), array([1., 0., 0., 0.]))
    """
    if rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(map(repr, RULES))}; got {rule!r}.")
    if not sources or not all(isinstance(source, MassFunction) for source in sources):
        raise TypeError("Give one or more mass functions as separate arguments, as in combine(*sources).")
    frame = sources[0].frame
    if other := next((source.frame for source in sources if source.frame != frame), None):
        raise ValueError(f"The sources must share one frame, in one order; got {frame} and {other}.")
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    _check_size(frame, shape)

    # Commonalities multiply. As logarithms they outlast any number of sources.
    logarithm = np.zeros((2 ** len(frame), *shape))
    with np.errstate(divide="ignore"):
        for source in sources:
            logarithm += np.log(_align(source.commonality(), shape))
    logarithm[0] = -np.inf
    largest = np.nan_to_num(logarithm.max(0), neginf=0)
    masses = _sum_over_subsets(np.exp(logarithm[::-1] - largest), sign=-1)[::-1].clip(0)
    masses[0] = 0
    if rule == "dempster":
        # Divide by what survives, for 1 - conflict cancels to nothing when the conflict is high.
        survivors = masses.sum(0)
        masses /= np.where(survivors > 0, survivors, 1)
        masses[-1] += survivors == 0
    else:
        masses *= np.exp(largest)
        masses[0 if rule == "unnormalised" else -1] += np.maximum(1 - masses.sum(0), 0)
    return MassFunction(frame, masses)


def conflict(*sources: MassFunction) -> np.ndarray:
    """Kappa, the conjunctive mass of the empty set: 0 where the sources can all be right, 1 where they cannot."""
    return combine(*sources, rule="unnormalised")[()]


def _checked_frame(frame: Iterable[Hashable]) -> tuple[Hashable, ...]:
    frame = tuple(frame)
    if not 1 <= len(frame) <= MAX_FRAME:
        raise ValueError(
            f"A frame has 1 to {MAX_FRAME} hypotheses; got {len(frame)}. Merge those you never tell apart."
        )
    if len(set(frame)) < len(frame) or any(h is None or isinstance(h, tuple | frozenset) for h in frame):
        raise ValueError(f"The hypotheses must be distinct names or numbers; got {frame}.")
    return frame


def _check_size(frame: tuple[Hashable, ...], shape: tuple[int, ...]) -> None:
    if 2 ** len(frame) * math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{2 ** len(frame)} subsets at each of {math.prod(shape)} pixels are over the limit of {MAX_VALUES} "
            "masses. Pixels are independent, so work block by block."
        )


def _over_subsets(frame: tuple[Hashable, ...], values: ArrayLike) -> np.ndarray:
    """A copy of an array that has a value for each subset."""
    shape = np.shape(values)
    if shape[:1] != (2 ** len(frame),):
        raise ValueError(f"Axis 0 must run over the frame's {2 ** len(frame)} subsets; got shape {shape}.")
    _check_size(frame, shape[1:])
    return np.array(values, float, order="C")


def _align(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Insert axes after the subsets', so that the pixels broadcast to `shape`."""
    return np.expand_dims(values, tuple(range(1, len(shape) + 2 - values.ndim)))


def _sum_over_subsets(values: np.ndarray, sign: int = 1) -> np.ndarray:
    """The fast zeta transform, which overwrites its input; with sign -1 its inverse, the Möbius transform."""
    values = np.ascontiguousarray(values)
    for bit in range(len(values).bit_length() - 1):
        halves = values.reshape(len(values) >> bit + 1, 2, 1 << bit, *values.shape[1:])
        halves[:, 1] += sign * halves[:, 0]
    return values
