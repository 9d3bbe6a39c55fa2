from .cloud_dataset import CloudDataset as CloudDataset
from .knn_graph import KNNGraph as KNNGraph
