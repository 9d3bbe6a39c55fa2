from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matfuse.datasets.splits import assign_folds, assign_splits, keep_classes_in_training

SPLITS = ("train", "test", "val")


def compute_split_sizes(sizes, prefix="group"):
    groups = [f"{prefix}{index}" for index, size in enumerate(sizes) for _ in range(size)]
    splits = assign_splits(["brick"] * len(groups), groups, {"test": 0.25, "val": 0.2})
    return tuple(sum(splits[group] == split for group in groups) for split in SPLITS)


@pytest.mark.parametrize("prefix", "abcdef")
@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([60, 2, 2], (60, 2, 2)), ([60, 2], (60, 2, 0)), ([7], (7, 0, 0)), ([300, 300, *[5] * 80], (600, 250, 150))],
)
def test_large_groups_go_to_training_whatever_their_names(sizes, expected, prefix):
    assert compute_split_sizes(sizes, prefix) == expected


@given(st.lists(st.integers(1, 80), min_size=3, max_size=7))
def test_split_sizes_are_as_near_to_the_fractions_as_brute_force_finds(sizes):
    targets = sum(sizes) * np.array([0.6, 0.25, 0.15])
    totals = [np.bincount(indices, sizes) for indices in product(range(3), repeat=len(sizes)) if len(set(indices)) == 3]
    least_error = np.square(totals - targets).sum(1).min()
    errors = compute_split_sizes(sizes) - targets
    assert np.square(errors).sum() == pytest.approx(least_error) or np.abs(errors).max() <= 1


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 5)), min_size=1), st.floats(0.05, 0.95))
def test_every_class_stays_in_training_whatever_the_order(rows, fraction):
    labels = [label for label, _ in rows]
    groups = [f"{label}/{group}" for label, group in rows]
    splits, folds = assign_splits(labels, groups, {"val": fraction}), assign_folds(labels, groups, 3)
    assert splits == assign_splits(labels[::-1], groups[::-1], {"val": fraction})
    assert {group[0] for group in groups if splits[group] == "train"} == set(labels)
    assert all({group[0] for group in groups if folds[group] != fold} == set(labels) for fold in range(3))


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("uvwxyz")), min_size=1))
def test_every_class_stays_in_training_if_groups_hold_several_classes(rows):
    labels, groups = zip(*rows, strict=True)
    splits = assign_splits([""] * len(rows), groups, {"test": 0.4, "val": 0.4})
    keep_classes_in_training(splits, rows)
    folds = assign_folds(labels, groups, 2)
    assert {label for label, group in rows if splits[group] == "train"} == set(labels)
    assert all({label for label, group in rows if folds[group] != fold} == set(labels) for fold in range(2))
