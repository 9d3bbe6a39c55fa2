"""The segmenters that `texture` and `fusion` map frames with: one for the default mode, and one for `fast`."""

import torch

from matfuse.io.header import Metadata
from matfuse.io.weights import StateDict
from matfuse.models.definition import InputWidths
from matfuse.models.fields import Modality
from matfuse.nets.probes import Head, ProbeNet
from matfuse.nets.segmenter import Segmenter

HEADS = (Modality.COLOR | Modality.DEPTH, Modality.COLOR, Modality.DEPTH)
SEGMENTER, FAST_SEGMENTER = "segmenter", "fast_segmenter"
"""The keys of their states and of their metadata in a model file."""


def build_probes(_: object, widths: InputWidths, num_classes: int) -> ProbeNet:
    """The joint kernel separates classes that share a colour pattern with one class and a relief with another."""
    color = [part for part in widths if part != "relief"]
    color_head = Head(color, color[-1:], rejects_low_logits=True)
    depth_head = Head(["relief"], ["relief"], {"relief_kernel": ["relief"]})
    parts = [*color, "relief"]
    heads = [
        color_head._replace(parts=parts, kernels={**depth_head.kernels, "joint_kernel": parts}),
        color_head,
        depth_head,
    ]
    return ProbeNet(widths, heads, num_classes)


def load_segmenter(description: Metadata, state: StateDict, num_classes: int) -> Segmenter:
    with torch.random.fork_rng(devices=[]):  # Weight initialisation must not advance the caller's generator.
        segmenter = Segmenter(build_probes(None, description["widths"], num_classes), description["embedded_widths"])
    segmenter.load_state_dict(state)
    return segmenter.requires_grad_(False).eval()
