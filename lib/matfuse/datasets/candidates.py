"""Find the pairs of signatures that may be near-duplicates, without comparing all pairs."""

from collections.abc import Sequence

import numpy as np

from matfuse.transforms.signature import KEYPOINT, MAX_HAMMING_DISTANCE, Signature

_ROTATIONS = range(0, 64, 8)
_NEIGHBOR_COUNT = 2
_MIN_HIT_COUNT = 3


def find_candidate_pairs(signatures: Sequence[Signature]) -> list[tuple[int, int]]:
    """Return sorted index pairs (i, j), i < j, of signatures with similar descriptors. Their number is linear.

    Descriptors that differ in few bits share a long prefix under some rotation of their bits, so sorting under
    each rotation makes them neighbours (Charikar, 2002).
    """
    descriptors = np.concatenate([np.empty(0, KEYPOINT), *(s.keypoints for s in signatures)])["descriptor"].copy()
    owners = np.repeat(np.arange(len(signatures)), [len(s.keypoints) for s in signatures])
    codes = []
    for rotation in _ROTATIONS:
        order = np.argsort(descriptors << rotation | descriptors >> (64 - rotation), kind="stable")
        for offset in range(1, _NEIGHBOR_COUNT + 1):
            first, second = order[:-offset], order[offset:]
            is_similar = np.bitwise_count(descriptors[first] ^ descriptors[second]) <= MAX_HAMMING_DISTANCE
            lower, higher = np.sort([owners[first[is_similar]], owners[second[is_similar]]], axis=0)
            codes.append((lower * len(signatures) + higher)[lower < higher])
    unique_codes, hit_counts = np.unique(np.concatenate(codes), return_counts=True)
    return [divmod(code, len(signatures)) for code in unique_codes[hit_counts >= _MIN_HIT_COUNT].tolist()]
