from .attention import agc as agc
from .backend import use_backend as use_backend
from .edges import edge_conv as edge_conv
from .neighbors import knn as knn
from .segments import segment_max as segment_max
from .segments import segment_mean as segment_mean
from .voxels import voxel_groups as voxel_groups
