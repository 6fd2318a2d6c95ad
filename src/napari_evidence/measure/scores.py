"""Agreement between a segmentation and a reference, worked out from one count of their pairs of values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .pair_counts import count_pairs, plain_arrays

TRUTH_KINDS = ("auto", "binary", "classes", "objects")
MAX_SCORED_CLASSES = 1024
BACKGROUND, FOREGROUND = 1, 2


@dataclass(frozen=True, eq=False)
class Score:
    """How well labels agree with the truth."""

    class_ids: tuple[int, ...]
    """The truth's classes, then any that only the labels have. Binary and object truths have 1 and 2 (foreground)."""
    confusion: np.ndarray
    """Pixel counts in the order of `class_ids`: a row for each true class, a column for each label."""
    left_out: int
    """How many pixels were not scored."""
    reading: str
    """How the truth was read, in words."""
    _label_class: dict[int, int] = field(repr=False)
    _true_class: dict[Any, int] = field(repr=False)

    def wrong(self, labels: Any, truth: Any) -> np.ndarray:
        """True at the pixels that this score counted as wrong, given the same arrays or a part of them."""
        labels, truth = plain_arrays(labels, truth)
        wrong = np.zeros(labels.shape, bool)
        for label, class_id in self._label_class.items():
            here = labels == label
            wrong[here] = np.isin(truth[here], [value for value, c in self._true_class.items() if c != class_id])
        return wrong

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa; 1 when labels and truth hold the same single class."""
        shares = self.confusion / self.confusion.sum()
        chance = shares.sum(0) @ shares.sum(1)
        return float((self.accuracy - chance) / (1 - chance)) if chance < 1 else 1.0

    @property
    def dice(self) -> dict[int, float]:
        """By class id; 1 for a class that is in neither the labels nor the truth."""
        sizes = self.confusion.sum(0) + self.confusion.sum(1)
        overlaps = zip(self.class_ids, np.diag(self.confusion), sizes, strict=True)
        return {class_id: float(2 * both / size) if size else 1.0 for class_id, both, size in overlaps}

    @property
    def iou(self) -> dict[int, float]:
        return {class_id: dice / (2 - dice) for class_id, dice in self.dice.items()}


def score(
    labels: Any,
    truth: Any,
    *,
    truth_is: str = "auto",
    ignore: Any = None,
    match: bool = False,
    background: int | None = None,
) -> Score:
    """Compare a segmentation with a reference.

    Parameters
    ----------
    labels
        Class ids, where 0 is left out, or a boolean foreground. A NumPy, Dask or Zarr array, or a list of arrays.
    truth
        The reference, of the same shape. NaN is left out.
    truth_is
        "binary": two values, the higher being foreground. "objects": ids over a 0 background. "classes": the labels'
        ids; 0 is unscored, unless the truth needs it to have as many classes as the labels. "auto" settles the
        clear cases and otherwise raises ValueError with the choices.
    ignore
        A value of the truth, or several, that marks unscored pixels.
    match
        Pair the labels with the truth's classes in the way that agrees best. For clusters whose ids mean nothing.
    background
        Against a binary or object truth, the label that is background: the lowest unless set or matched.

    Examples
    --------
    >>> found = score([1, 1, 2, 2], [0, 255, 255, 255])
    >>> found.accuracy, found.dice[2]
    (0.75, 0.8)
    """
    if truth_is not in TRUTH_KINDS:
        raise ValueError(f"truth_is must be one of {', '.join(map(repr, TRUTH_KINDS))}; got {truth_is!r}.")
    pairs = count_pairs(labels, truth)
    ignored = set(np.ravel(ignore).tolist())
    scored = {
        pair: count for pair, count in pairs.items() if pair[0] and pair[1] is not None and pair[1] not in ignored
    }
    if not scored:
        raise ValueError("No pixel can be scored: each has label 0 or an ignored truth. Check the mask and `ignore`.")
    ids = sorted({int(label) for label, _ in pairs if label})
    # Read the whole truth, so that a mask over part of it does not change what its values mean.
    values = sorted({value for _, value in pairs if value is not None} - ignored)
    if len(ids) > MAX_SCORED_CLASSES:
        raise ValueError(f"labels has {len(ids)} ids, over the limit of {MAX_SCORED_CLASSES}. Score `labels > 0`.")
    kind = _guess_kind(values, ids) if truth_is == "auto" else truth_is
    true_class, reading = _read_classes(values, ids) if kind == "classes" else _read_foreground(values, kind)

    true_ids = sorted(set(true_class.values())) if kind == "classes" else [BACKGROUND, FOREGROUND]
    row, column = {c: i for i, c in enumerate(true_ids)}, {c: i for i, c in enumerate(ids)}
    table = np.zeros((len(true_ids), len(ids)), np.int64)
    for (label, value), count in scored.items():
        if value in true_class:
            table[row[true_class[value]], column[label]] += count
    if not table.any():
        raise ValueError("No pixel can be scored: the truth is 0 wherever there are labels. Check `truth_is`.")

    if kind == "classes":
        read_as = _pair_classes(table, true_ids, ids, match)
    else:
        read_as = _pair_foreground(table, ids, match, background)
    label_class = dict(zip(ids, read_as, strict=True))
    if read_as != ids:
        reading += "; labels " + ", ".join(f"{old} as {new}" for old, new in label_class.items())
    class_ids = (*true_ids, *sorted(set(read_as) - set(true_ids)))
    confusion = np.zeros((len(class_ids), len(class_ids)), np.int64)
    for class_id, counts in zip(read_as, table.T, strict=True):
        confusion[: len(true_ids), class_ids.index(class_id)] += counts
    return Score(class_ids, confusion, pairs.total() - int(table.sum()), reading, label_class, true_class)


def _guess_kind(values: list[Any], ids: list[int]) -> str:
    if len(values) <= 2:
        named = {*values} <= {*ids} or {*values, *ids} <= {BACKGROUND, FOREGROUND}
        return "classes" if named and not isinstance(values[0], bool) else "binary"
    if not all(float(value).is_integer() for value in values):
        raise ValueError(
            f"The truth has {len(values)} values from {values[0]:g} to {values[-1]:g}, and not all are whole numbers. "
            "Threshold it if it holds probabilities, or pass truth_is='objects' to count all but 0 as foreground."
        )
    many = len(values) > 3 * max(len(ids), 2)
    if (0 in values) == many:
        return "objects" if many else "classes"
    raise ValueError(
        f"The truth has {len(values)} values from {values[0]:g} to {values[-1]:g}, which can be read in several ways. "
        "Pass truth_is='objects' if they number objects on a 0 background, truth_is='classes' if each is a class, "
        "or ignore=0 if 0 marks unscored pixels."
    )


def _read_foreground(values: list[Any], kind: str) -> tuple[dict[Any, int], str]:
    """The class of each value of a binary or object truth, and that reading in words."""
    if kind == "binary" and len(values) > 2:
        raise ValueError(
            f"A binary truth has two values, and this one has {len(values)}. "
            "Pass the unscored ones as `ignore`, or truth_is='objects' to count all but 0 as foreground."
        )
    ground = values[0] if kind == "binary" and len(values) == 2 else 0
    classes = {value: BACKGROUND if value == ground else FOREGROUND for value in values}
    rest = "the rest" if kind == "binary" else f"{sum(value != 0 for value in values)} ids"
    return classes, f"{kind}: {ground:g} is background (class 1), {rest} foreground (class 2)"


def _read_classes(values: list[Any], ids: list[int]) -> tuple[dict[Any, int], str]:
    """The class of each scored value of the truth, and that reading in words."""
    if len(values) > MAX_SCORED_CLASSES or not all(float(value).is_integer() for value in values):
        raise ValueError(
            f"A truth of classes holds at most {MAX_SCORED_CLASSES} whole numbers, and this one has {len(values)} "
            f"values from {values[0]:g} to {values[-1]:g}. Threshold it, or pass truth_is='objects'."
        )
    if 0 in values and len(values) == len(ids):
        pairing = dict(zip(values, ids, strict=True))
        return pairing, "classes: truth " + ", ".join(f"{value:g} as {label}" for value, label in pairing.items())
    return {value: int(value) for value in values if value}, "classes" + (", with 0 unscored" if 0 in values else "")


def _pair_classes(table: np.ndarray, true_ids: list[int], ids: list[int], match: bool) -> list[int]:
    """The class that each label stands for."""
    if not match:
        if len(ids) > 1 and not {*ids} & {*true_ids}:
            raise ValueError(f"The labels {ids} and the truth's classes {true_ids} share no id. Pass match=True.")
        return ids
    from scipy.optimize import linear_sum_assignment

    # A cluster that is left over becomes a class of its own, so all its pixels count as wrong.
    spare = range(max(true_ids) + 1, max(true_ids) + 1 + len(ids) - len(true_ids))
    _, rows = linear_sum_assignment(np.pad(table, [(0, len(spare)), (0, 0)]).T, maximize=True)
    return [[*true_ids, *spare][row] for row in rows]


def _pair_foreground(table: np.ndarray, ids: list[int], match: bool, background: int | None) -> list[int]:
    """Whether each label stands for background or foreground."""
    if background is None and match:
        gain = table[0] - table[1]
        background = ids[gain.argmax()] if len(ids) > 1 or gain[0] > 0 else 0
    elif background is None:
        background = ids[0] if len(ids) > 1 else BACKGROUND
    return [BACKGROUND if label == background else FOREGROUND for label in ids]
