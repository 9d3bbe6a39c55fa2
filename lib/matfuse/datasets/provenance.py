"""What a model file records of its training data: its depth units, and enough to recognise its captures."""

import base64
import hashlib
from collections import Counter, defaultdict

import numpy as np

from matfuse.datasets.candidates import find_candidate_pairs
from matfuse.datasets.discovery import CaptureDataset
from matfuse.datasets.summary import CaptureSummary
from matfuse.io.header import Metadata
from matfuse.transforms.signature import KEYPOINT, Signature, is_near_duplicate

_MAX_SIGNATURES = 50_000  # 32 MB of a header that safetensors limits to 100.


def describe_training_data(dataset: CaptureDataset) -> Metadata:
    """Describe the training and validation captures. Their names and pixels cannot be recovered from the result."""
    captures = [capture for capture in dataset.captures if capture.split != "test"]
    summaries = [dataset.summaries[capture.id] for capture in captures]
    scales_by_kind = defaultdict(set)
    for summary in summaries:
        if summary.depth_encoding:
            scales_by_kind[summary.depth_encoding.kind].add(summary.depth_encoding.scale)
    depth_counts = Counter(map(_format_depth_digest, summaries))
    step = len(summaries) // _MAX_SIGNATURES + 1
    return {
        "depth_scales": {kind: float(*scales) for kind, scales in scales_by_kind.items() if len(scales) == 1},
        # A depth map that several captures share, as a synthetic plane may be, identifies none of them.
        "trained_depths": sorted(digest for digest, count in depth_counts.items() if digest and count == 1),
        "trained_groups": sorted({_hash_group_name(capture.group) for capture in captures}),
        "trained_signatures": [base64.b64encode(s.signature.keypoints.tobytes()).decode() for s in summaries[::step]],
    }


def find_trained_groups(dataset: CaptureDataset, metadata: Metadata) -> set[str]:
    """Return the dataset's merged groups that hold a training image or depth map, or have a training group's name."""
    encoded_signatures = metadata.get("trained_signatures", [])
    trained_names = set(metadata["trained_groups"])
    # A name such as brick/001 identifies no surface, so it counts only where a model has no signatures.
    groups = {
        capture.group
        for capture in dataset.captures
        if (capture.has_named_group or not encoded_signatures) and _hash_group_name(capture.group) in trained_names
    }
    captures = [capture for capture in dataset.captures if capture.id in dataset.summaries]
    trained_depths = set(metadata.get("trained_depths", []))
    groups |= {c.group for c in captures if _format_depth_digest(dataset.summaries[c.id]) in trained_depths}
    signatures = [dataset.summaries[capture.id].signature for capture in captures]
    signatures += [Signature(np.frombuffer(base64.b64decode(text), KEYPOINT)) for text in encoded_signatures]
    for first, second in find_candidate_pairs(signatures):
        is_undecided = first < len(captures) <= second and captures[first].group not in groups
        if is_undecided and is_near_duplicate(signatures[first], signatures[second]):
            groups.add(captures[first].group)
    return {dataset.merged_groups[group] for group in groups}


def _format_depth_digest(summary: CaptureSummary) -> str:
    return (summary.depth_digest or b"").hex()[:16]


def _hash_group_name(group: str) -> str:
    return hashlib.sha256(group.encode()).hexdigest()[:12]
