"""Assign whole groups to splits and folds, independently of the seed and of the order of the files."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle, product

import numpy as np

_MAX_ENUMERATED_GROUPS = 8
_MIN_TRAINING_GROUPS = 3
_MIN_TRAINING_PATCHES = 16  # Of a class. A square of 2.5 windows across gives that many.


def assign_splits(labels: Sequence[str], groups: Sequence[str], fractions: Mapping[str, float]) -> dict[str, str]:
    """Return each group's split, `train` or a key of `fractions`, given each capture's label and group.

    Each split in turn takes its fraction of what the earlier ones leave of each class, as nearly as whole groups
    allow. Training gets a class's first group, and then each split in turn gets one.
    """
    split_names = ["train", *fractions]
    assignment: dict[str, str] = {}
    for sizes_by_group in _count_by_class(labels, groups).values():
        sizes = np.array(list(sizes_by_group.values()))
        targets = np.array([float(sizes.sum())])
        for fraction in fractions.values():
            targets = np.array([targets[0] * (1 - fraction), *targets[1:], targets[0] * fraction])
        # The hash order changes least when groups are added, so it stays unless another assignment is nearer.
        split_indices = _assign_in_order(sizes, list(fractions.values()))
        totals = np.bincount(split_indices, sizes, len(targets))
        if np.abs(totals - targets).max() > 1 or not totals[: len(sizes)].all():
            split_indices = _search_assignment(sizes, targets, split_indices)
        assignment |= {group: split_names[index] for group, index in zip(sizes_by_group, split_indices, strict=True)}
    return assignment


def keep_classes_in_training(splits: dict[str, str], labels_and_groups: Sequence[tuple[str, str]]) -> None:
    """Move to training, in place, the largest group of each class that has none there."""
    for class_groups in _count_by_class(*zip(*labels_and_groups, strict=True)).values() if labels_and_groups else ():
        if all(splits[group] != "train" for group in class_groups):
            splits[max(class_groups, key=class_groups.__getitem__)] = "train"


def keep_scarce_classes_in_training(
    splits: dict[str, str], labels_and_groups: Sequence[tuple[str, str]], movable_groups: Collection[str]
) -> None:
    """Move `movable_groups` to training, in place, until each class has enough patches there or none left to move.

    `labels_and_groups` has a row for each patch. Validation groups move before test groups, and large before small.
    """
    for sizes in _count_by_class(*zip(*labels_and_groups, strict=True)).values() if labels_and_groups else ():
        training_count = sum(size for group, size in sizes.items() if splits[group] == "train")
        for group in sorted(sizes, key=lambda group: (splits[group] == "test", -sizes[group])):
            if training_count < _MIN_TRAINING_PATCHES and splits[group] != "train" and group in movable_groups:
                splits[group] = "train"
                training_count += sizes[group]


def replace_test_with_validation_if_scarce(
    splits: dict[str, str], labels_and_groups: Sequence[tuple[str, str]]
) -> None:
    """Move the test groups to validation, in place, if that is empty and no class has enough groups for folds.

    Unlike test groups, validation groups calibrate the model and then train it.
    """
    group_counts = Counter(label for label, group in set(labels_and_groups) if splits[group] != "test")
    has_validation = any(splits[group] == "val" for _, group in labels_and_groups)
    if not has_validation and max(group_counts.values(), default=0) < _MIN_TRAINING_GROUPS:
        splits |= {group: "val" for group, split in splits.items() if split == "test"}


def assign_folds(labels: Sequence[str], groups: Sequence[str], folds: int) -> dict[str, int]:
    """Return each group's fold, or -1 for a group that is never held out because a class could not train without it."""
    groups_by_class = _count_by_class(labels, groups).values()
    assignment = {group: -1 for class_groups in groups_by_class if len(class_groups) == 1 for group in class_groups}
    fold_cycle = cycle(range(folds))
    for class_groups in groups_by_class:
        assignment |= {group: next(fold_cycle) for group in class_groups if group not in assignment}
        if len({assignment[group] for group in class_groups}) == 1:  # Other classes have put them all in one fold.
            assignment[next(iter(class_groups))] = -1
    return assignment


def _count_by_class(labels: Sequence[str], groups: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return the sizes of each class's groups, in the order of the hashes of their names."""
    sizes = Counter(zip(labels, groups, strict=True))
    sizes_by_class: dict[str, dict[str, int]] = defaultdict(dict)
    for label, group in sorted(sizes, key=lambda pair: (pair[0], hashlib.sha256(pair[1].encode()).digest())):
        sizes_by_class[label][group] = sizes[label, group]
    return sizes_by_class


def _assign_in_order(sizes: np.ndarray, fractions: list[float]) -> np.ndarray:
    """Fill each held-out split with the next groups. Return each group's split index, which is 0 for training."""
    split_indices, start = np.zeros(len(sizes), int), 0
    for split_index, fraction in enumerate(fractions, 1):
        target, total = fraction * sizes[start:].sum(), 0
        while start < len(sizes) - 1 and not (total and total + sizes[start] / 2 > target):
            split_indices[start] = split_index
            total += sizes[start]
            start += 1
    return split_indices


def _search_assignment(sizes: np.ndarray, targets: np.ndarray, default: np.ndarray) -> np.ndarray:
    """Return the split indices with the least squared error from `targets`, or `default` if it is as good.

    Every assignment of the largest groups is tried. Each smaller group then joins the split furthest below its target.
    """
    order = np.argsort(-sizes, kind="stable")
    largest, others = order[:_MAX_ENUMERATED_GROUPS], order[_MAX_ENUMERATED_GROUPS:]
    prefixes = np.array(list(product(range(len(targets)), repeat=len(largest))))
    candidates = np.zeros((len(prefixes), len(sizes)), np.int8)
    candidates[:, largest] = prefixes
    totals = sizes[largest] @ np.eye(len(targets))[prefixes]
    for index in others:
        candidates[:, index] = np.where(totals == 0, np.inf, targets - totals).argmax(1)
        totals[np.arange(len(totals)), candidates[:, index]] += sizes[index]
    totals = np.vstack([np.bincount(default, sizes, len(targets)), totals])
    errors = np.where(totals[:, : len(sizes)].all(1), np.square(totals - targets).sum(1), np.inf)
    best = errors.round(6).argmin()
    return candidates[best - 1] if best else default
