"""out_i = the k points j of i's cloud with the smallest (|x_i - y_j|^2, j), from a k-d tree.

Each vector lane holds one query. A packet of 16 nearby queries traverses the tree together, enters a node if its
bounding box could hold a closer point for any of them, and keeps its k best keys in sorted vectors, updated without
branches. Distances are sums of squared differences, so equal points tie exactly and the index decides. In many
dimensions the boxes stop pruning, and the traversal becomes a register-tiled scan.

Trees are implicit: node 1 is the root, and node n has children 2n and 2n + 1. Every leaf but the last holds LANES
points, copied in tree order so that a scan reads them contiguously.

Shapes: order (N,), the rows of the input in tree order; points (N + padding, D), their coordinates; spans (nodes, 2),
each node's start and stop in `order`; boxes (nodes, 2, D), its lower and upper corner; tree_ptr (B + 1,), the offset
of each cloud's nodes.
"""

from typing import Any

import numpy as np
from numba import prange

from matfuse.ops.kernels.jit import jit_allocator, jit_inline, jit_parallel, jit_subroutine
from matfuse.ops.kernels.simd import (
    HAS_AVX512,
    LANES,
    Vector,
    allocate_aligned,
    allocate_on_stack,
    any_less_equal,
    fma,
    load,
    make_sort_key,
    make_zero_vector,
    maximum,
    minimum,
    store,
    sum_lanes,
)

_STACK_SIZE = 64
_SCAN_TILE = 8 if HAS_AVX512 else 4  # Points whose distances are accumulated in registers at once.
_SUBTREE_COUNT = 4  # Per cloud, built in parallel.
_INDEX_MASK = 0xFFFFFFFF
_EMPTY_KEY = 0x7FEFFFFFFFFFFFFF  # The largest finite float64. Its low bits are _INDEX_MASK, which is no valid index.


@jit_inline
def _partition_range(values: np.ndarray, order: np.ndarray, start: int, stop: int, pivot: float) -> int:
    """Move the values below `pivot` to the front of [start, stop), without branches. Return where they end."""
    split = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        value, index = values[i], order[i]
        values[i], order[i] = values[split], order[split]
        values[split], order[split] = value, index
        split += np.uint64(value < pivot)
    return np.int64(split)  # type: ignore[return-value]


@jit_subroutine
def _select_rank(values: np.ndarray, order: np.ndarray, start: int, stop: int, rank: int) -> None:
    """Quickselect: permute both arrays in [start, stop) so that the smallest values precede index `rank`."""
    while stop - start > 1:
        a, b, c = values[start], values[(start + stop) // 2], values[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _partition_range(values, order, start, stop, pivot)
        if rank < split:
            stop = split
            continue
        if split == start:  # The pivot is the minimum: skip all of its duplicates in one pass.
            split = _partition_range(values, order, start, stop, np.nextafter(pivot, np.float32(np.inf)))
            if rank < split or split == start:
                return
        start = split


@jit_subroutine
def _split_node(x: np.ndarray, order: np.ndarray, values: np.ndarray, spans: np.ndarray, node: int) -> None:
    """Divide a node's points between its children, along the axis on which a sample of them has the largest extent."""
    start, stop = spans[node, 0], spans[node, 1]
    if stop - start <= LANES:
        return
    axis = 0
    largest_extent = np.float32(-1)
    for d in range(x.shape[1]):
        lower = upper = x[order[start], d]
        for i in range(start, stop, (stop - start) // 12):
            lower = min(lower, x[order[i], d])
            upper = max(upper, x[order[i], d])
        if upper - lower > largest_extent:
            axis = d
            largest_extent = upper - lower
    for i in range(start, stop):
        values[i] = x[order[i], axis]
    middle = start + (stop - start + LANES - 1) // LANES // 2 * LANES
    _select_rank(values, order, start, stop, middle)
    spans[2 * node, 0], spans[2 * node, 1] = start, middle
    spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@jit_subroutine
def _compute_box(
    x: np.ndarray, order: np.ndarray, points: np.ndarray, spans: np.ndarray, boxes: np.ndarray, node: int
) -> None:
    """Fill `boxes[node]` from the children's boxes. For a leaf, fill it from `x` and copy those rows to `points`."""
    start, stop = spans[node, 0], spans[node, 1]
    if stop - start > LANES:
        for d in range(x.shape[1]):
            boxes[node, 0, d] = min(boxes[2 * node, 0, d], boxes[2 * node + 1, 0, d])
            boxes[node, 1, d] = max(boxes[2 * node, 1, d], boxes[2 * node + 1, 1, d])
        return
    for i in range(start, stop):
        for d in range(x.shape[1]):
            value = points[i, d] = x[order[i], d]
            boxes[node, 0, d] = value if i == start else min(boxes[node, 0, d], value)
            boxes[node, 1, d] = value if i == start else max(boxes[node, 1, d], value)


@jit_subroutine
def _build_subtree(
    x: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    points: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    root: int,
) -> None:
    """Split the nodes under `root` level by level top-down, then compute their boxes bottom-up."""
    level_size = 1
    while root * level_size < len(spans):
        for node in range(root * level_size, (root + 1) * level_size):
            _split_node(x, order, values, spans, node)
        level_size *= 2
    while level_size > 1:
        level_size //= 2
        for node in range(root * level_size, (root + 1) * level_size):
            _compute_box(x, order, points, spans, boxes, node)


@jit_parallel
def build_trees(x: np.ndarray, ptr: np.ndarray) -> tuple[np.ndarray, ...]:
    """Build a tree for each cloud x[ptr[b] : ptr[b + 1]]. Return `order`, `points`, `spans`, `boxes` and `tree_ptr`."""
    cloud_count = len(ptr) - 1
    order = np.arange(len(x))
    values = np.empty(len(x), np.float32)
    points = allocate_aligned((len(x) + _SCAN_TILE, x.shape[1]))
    points[len(x) :] = 0  # A scan reads whole tiles, past the end of its leaf, and discards the excess.
    tree_ptr = np.zeros(cloud_count + 1, np.int64)
    for cloud in range(cloud_count):
        leaf_count = _SUBTREE_COUNT
        while leaf_count * LANES < ptr[cloud + 1] - ptr[cloud]:
            leaf_count *= 2
        tree_ptr[cloud + 1] = tree_ptr[cloud] + 2 * leaf_count
    spans = np.zeros((tree_ptr[-1], 2), np.int64)
    boxes = allocate_aligned((tree_ptr[-1], 2, x.shape[1]))
    for cloud in prange(cloud_count):
        spans[tree_ptr[cloud] + 1, 0], spans[tree_ptr[cloud] + 1, 1] = ptr[cloud], ptr[cloud + 1]
        for node in range(1, _SUBTREE_COUNT):
            _split_node(x, order, values, spans[tree_ptr[cloud] :], node)
    for task in prange(cloud_count * _SUBTREE_COUNT):
        start, stop = tree_ptr[task // _SUBTREE_COUNT], tree_ptr[task // _SUBTREE_COUNT + 1]
        root = _SUBTREE_COUNT + np.int64(task) % _SUBTREE_COUNT
        _build_subtree(x, order, values, points, spans[start:stop], boxes[start:stop], root)
    for cloud in range(cloud_count):
        for node in range(_SUBTREE_COUNT - 1, 0, -1):
            _compute_box(x, order, points, spans[tree_ptr[cloud] :], boxes[tree_ptr[cloud] :], node)
    return order, points, spans, boxes, tree_ptr


@jit_inline
def _add_square(total: Any, difference: Any, use_fma: bool) -> Vector:
    # Rounding each square keeps a grid's mirror-image neighbours tied. Features have no such symmetry, so they use FMA.
    return fma(difference, difference, total) if use_fma else total + difference * difference


@jit_inline
def _compute_child_distances(queries: np.ndarray, boxes: np.ndarray, node: int, use_fma: bool) -> tuple[Vector, Vector]:
    """Squared distances from `queries` (D, LANES) to the boxes of the left and the right child."""
    to_left = to_right = make_zero_vector()
    left, right = boxes[2 * node], boxes[2 * node + 1]
    for d in range(len(queries)):
        query = load(queries, (d, 0))
        to_left = _add_square(to_left, query - minimum(maximum(query, left[0, d]), left[1, d]), use_fma)
        to_right = _add_square(to_right, query - minimum(maximum(query, right[0, d]), right[1, d]), use_fma)
    return to_left, to_right


@jit_inline
def _insert_candidate(keys: np.ndarray, distance: Vector, index: int) -> None:
    """Insert point `index` into each lane's sorted `keys` (k, LANES), dropping the largest."""
    key = make_sort_key(distance, index)
    if any_less_equal(key, load(keys, (len(keys) - 1, 0))):
        for rank in range(len(keys)):
            current = load(keys, (rank, 0))
            store(keys, (rank, 0), minimum(current, key))
            key = maximum(current, key)


@jit_inline
def _scan_leaf(
    queries: np.ndarray, points: np.ndarray, order: np.ndarray, start: int, stop: int, keys: np.ndarray, use_fma: bool
) -> None:
    """Insert points[start:stop] into `keys`. A tile of points reuses each load of `queries` and hides FMA latency."""
    distances = allocate_on_stack(_SCAN_TILE)
    for tile_start in range(start, stop, _SCAN_TILE):
        for n in range(_SCAN_TILE):
            store(distances, (n, 0), make_zero_vector())
        for d in range(len(queries)):
            query = load(queries, (d, 0))
            for n in range(_SCAN_TILE):
                difference = query - points[tile_start + n, d]
                store(distances, (n, 0), _add_square(load(distances, (n, 0)), difference, use_fma))
        for n in range(min(_SCAN_TILE, stop - tile_start)):
            _insert_candidate(keys, load(distances, (n, 0)), order[tile_start + n])


@jit_inline
def _traverse_tree(
    queries: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    keys: np.ndarray,
    node_stack: np.ndarray,
    distance_stack: np.ndarray,
    use_fma: bool,
) -> None:
    """Depth-first search, nearer child first. `distance_stack` holds the squared distances to the nodes' boxes."""
    top = 0
    node_stack[0] = 1
    store(distance_stack, (0, 0), make_zero_vector())
    while top >= 0:
        node = node_stack[top]
        if not any_less_equal(make_sort_key(load(distance_stack, (top, 0)), 0), load(keys, (len(keys) - 1, 0))):
            top -= 1
        elif spans[node, 1] - spans[node, 0] <= LANES:
            _scan_leaf(queries, points, order, spans[node, 0], spans[node, 1], keys, use_fma)
            top -= 1
        else:
            to_left, to_right = _compute_child_distances(queries, boxes, node, use_fma)
            left, right = (top + 1, top) if sum_lanes(to_left - to_right) <= 0 else (top, top + 1)
            node_stack[left], node_stack[right] = 2 * node, 2 * node + 1
            store(distance_stack, (left, 0), to_left)
            store(distance_stack, (right, 0), to_right)
            top += 1


@jit_allocator
def _list_packets(ptr: np.ndarray) -> np.ndarray:
    """(packets, 2): the cloud and the start of every run of up to LANES queries."""
    packets = np.empty((ptr[-1] // LANES + len(ptr), 2), np.int64)
    count = 0
    for cloud in range(len(ptr) - 1):
        for start in range(ptr[cloud], ptr[cloud + 1], LANES):
            packets[count, 0], packets[count, 1] = cloud, start
            count += 1
    return packets[:count]


@jit_inline
def _write_neighbors(key_bits: np.ndarray, lane: int, self_index: int, out: np.ndarray) -> None:
    """Copy one lane's indices to `out` (k,). Unless it is -1, `self_index` comes first and is the padding."""
    count = 0
    if self_index >= 0:
        out[0] = self_index
        count = 1
    for rank in range(len(key_bits)):
        index = key_bits[rank, lane] & _INDEX_MASK
        if count < len(out) and index != self_index and index != _INDEX_MASK:
            out[count] = index
            count += 1
    for rank in range(count, len(out)):
        out[rank] = max(self_index, 0)


@jit_parallel
def query_trees(
    order: np.ndarray,
    points: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    tree_ptr: np.ndarray,
    x: np.ndarray,
    x_order: np.ndarray,
    x_ptr: np.ndarray,
    k: int,
    self_first: bool,
    thread_count: int,
) -> np.ndarray:
    """(len(x), k): for each row of `x`, the nearest points in its cloud's tree.

    `x_order` permutes each cloud's rows so that consecutive ones are close. It affects only the speed.
    """
    out = np.empty((len(x), k), np.int64)
    packets = _list_packets(x_ptr)
    for thread in prange(thread_count):
        queries = allocate_aligned((x.shape[1], LANES))
        node_stack = np.empty(_STACK_SIZE, np.int64)
        distance_stack = allocate_aligned((_STACK_SIZE, LANES))
        key_bits = allocate_aligned((k, 2 * LANES)).view(np.int64)
        keys = key_bits.view(np.float64)
        for packet in range(thread * len(packets) // thread_count, (thread + 1) * len(packets) // thread_count):
            cloud, start = packets[packet, 0], packets[packet, 1]
            query_count = min(LANES, x_ptr[cloud + 1] - start)
            for lane in range(LANES):
                row = x_order[start + min(lane, query_count - 1)]
                for d in range(x.shape[1]):
                    queries[d, lane] = x[row, d]
            key_bits.fill(_EMPTY_KEY)
            tree_spans, tree_boxes = spans[tree_ptr[cloud] :], boxes[tree_ptr[cloud] :]
            if x.shape[1] > 8:  # Two calls, so that each is specialised on a constant `use_fma`.
                _traverse_tree(queries, points, order, tree_spans, tree_boxes, keys, node_stack, distance_stack, True)
            else:
                _traverse_tree(queries, points, order, tree_spans, tree_boxes, keys, node_stack, distance_stack, False)
            for lane in range(query_count):
                row = x_order[start + lane]
                _write_neighbors(key_bits, lane, row if self_first else -1, out[row])
    return out
