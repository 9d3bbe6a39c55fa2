from . import datasets as datasets
from . import nets as nets
from . import nn as nn
from . import ops as ops
from .errors import MatfuseError as MatfuseError
from .inference.classifier import Classifier as Classifier
