from .deepten import DeepTEN as DeepTEN
from .dgcnn import DGCNN as DGCNN
from .fusion import FusionNet as FusionNet
from .geometry import GeometryNet as GeometryNet
from .pointnet import PointNet as PointNet
from .texture import TextureNet as TextureNet
