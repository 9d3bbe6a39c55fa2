"""Keep near-duplicate captures in one group, and report those that the directory's layout separates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise

from matfuse.datasets.candidates import find_candidate_pairs
from matfuse.datasets.capture import Capture
from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.summary import CaptureSummary
from matfuse.transforms.signature import is_near_duplicate

_MIN_RELIEF, _MAX_RELIEF = 2e-4, 0.03  # Relative to the depth. Sensor noise averages to less on the coarse grid.
_MAX_EXHAUSTIVE_COPIES = 8


def merge_duplicate_groups(
    captures: Sequence[Capture], summaries: Mapping[str, CaptureSummary], diagnostics: Diagnostics
) -> dict[str, str]:
    """Return each group's name after merging: the least name among the groups that near-duplicates connect.

    Near-duplicates in two classes, or in two of the directory's own splits, are problems.
    """
    parents = {capture.group: capture.group for capture in captures}

    def find_root(group: str) -> str:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    readable = [capture for capture in captures if capture.id in summaries]
    reported_ids = set()
    for a, b in _list_candidates(readable, summaries):
        roots = find_root(a.group), find_root(b.group)
        if roots[0] == roots[1] or b.id in reported_ids or not _is_duplicate(summaries[a.id], summaries[b.id]):
            continue
        if a.split != b.split:
            reported_ids.add(b.id)
            diagnostics.problems.append(
                f"{a.id} ({a.split}) and {b.id} ({b.split}) are the same image or near-duplicates, which is a leak. "
                "Keep them in one split, or remove one."
            )
        elif a.label.casefold() == b.label.casefold() or a.read_mask or b.read_mask:
            parents[max(roots)] = min(roots)
        elif not _differ_in_relief_only(summaries[a.id], summaries[b.id]):
            reported_ids.add(b.id)
            diagnostics.problems.append(
                f"{a.id} and {b.id} are the same image or near-duplicates, in the classes '{a.label}' and "
                f"'{b.label}'. Remove the mislabelled one."
            )
        elif a.split != "test":
            parents[max(roots)] = min(roots)
    merged = {group: find_root(group) for group in parents}
    for root, count in Counter(merged.values()).items():
        if count > 1:
            diagnostics.notes.append(
                f"{root} and {count - 1} more groups or captures hold near-duplicates, so they form one group."
            )
    return merged


def _list_candidates(
    captures: Sequence[Capture], summaries: Mapping[str, CaptureSummary]
) -> Iterator[tuple[Capture, Capture]]:
    copies_by_digest: dict[bytes, list[Capture]] = {}
    for capture in captures:
        if digest := summaries[capture.id].color_digest:
            copies_by_digest.setdefault(digest, []).append(capture)
    for copies in copies_by_digest.values():
        yield from combinations(copies, 2) if len(copies) <= _MAX_EXHAUSTIVE_COPIES else pairwise(copies)
    for first, second in find_candidate_pairs([summaries[capture.id].signature for capture in captures]):
        yield captures[first], captures[second]


def _is_duplicate(a: CaptureSummary, b: CaptureSummary) -> bool:
    return bool(a.color_digest and a.color_digest == b.color_digest) or is_near_duplicate(a.signature, b.signature)


def _differ_in_relief_only(a: CaptureSummary, b: CaptureSummary) -> bool:
    """Whether one rendered image lies over two reliefs at one pose, as in classes that only depth tells apart."""
    differences = (a.coarse_depth - b.coarse_depth) / a.median_depth
    return a.color_digest == b.color_digest and differences.std() > _MIN_RELIEF and abs(differences).max() < _MAX_RELIEF
