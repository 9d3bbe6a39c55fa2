from .agc import AGC as AGC
from .edgeconv import EdgeConv as EdgeConv
from .encoding import ResidualEncoding as ResidualEncoding
from .group_fusion import GroupFusion as GroupFusion
from .munegc import MUNEGC as MUNEGC
from .voxel_pool import NearestVoxelPool as NearestVoxelPool
