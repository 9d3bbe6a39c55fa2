"""The `triton` back end, for float32 on a GPU.

Its kernels use no atomics and sum in a fixed order, so results are bit-identical across runs. They compute in float32
even under autocast. With TRITON_INTERPRET=1 they run on a CPU, in Triton's interpreter.
"""

from matfuse.ops.backends.triton.attention import apply_agc
from matfuse.ops.backends.triton.edge_conv import apply_edge_conv
from matfuse.ops.backends.triton.neighbors import compute_edge_offsets, search_knn
from matfuse.ops.backends.triton.pooled_linear import apply_pooled_linear
from matfuse.ops.backends.triton.segments import compute_segment_max, compute_segment_mean
from matfuse.ops.backends.triton.voxels import compute_voxel_keys, group_by_key

__all__ = [
    "apply_agc",
    "apply_edge_conv",
    "apply_pooled_linear",
    "compute_edge_offsets",
    "compute_segment_max",
    "compute_segment_mean",
    "compute_voxel_keys",
    "group_by_key",
    "search_knn",
]
