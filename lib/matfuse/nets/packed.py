"""ConvNeXt and transformer blocks for inference on a CPU, with their weights prepacked for oneDNN.

Weights are reordered once instead of in every call, the layer scale is folded into them, and the GELU and the residual
sum are fused into the matrix products. `torch.compile` emits the same private operators, but takes a minute.
"""

from typing import Any

import torch
from torch import Tensor, nn

from matfuse.nets.convnext import ConvNeXtBlock

_EXPECTED_ROW_COUNT = 512  # A hint from which oneDNN chooses the weights' layout. Any number of rows works.


class PackedLinear(nn.Module):
    """scale * layer(rows), for a linear layer or a 1x1 convolution. Shapes: (N, in_channels) -> (N, out_channels)."""

    def __init__(self, layer: Any, dtype: torch.dtype, scale: Tensor | None = None) -> None:
        super().__init__()
        weight = layer.weight.flatten(1)
        bias = layer.bias
        if scale is not None:
            weight = weight * scale[:, None]
            bias = None if bias is None else bias * scale
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype).contiguous(), _EXPECTED_ROW_COUNT)
        self.bias = None if bias is None else bias.to(dtype)

    def forward(self, rows: Tensor, activation: str = "none") -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, activation, [], "none")

    def add_to_residual(self, rows: Tensor, residual: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(rows, residual, self.weight, self.bias, "add")


class PackedMlp(nn.Module):
    """residual + scale * fc2(GELU(fc1(norm(rows)))). Shapes: rows and residual (N, C) -> (N, C)."""

    def __init__(self, norm: nn.LayerNorm, mlp: Any, dtype: torch.dtype, scale: Tensor | None) -> None:
        super().__init__()
        self.norm = norm
        self.fc1 = PackedLinear(mlp.fc1, dtype)
        self.fc2 = PackedLinear(mlp.fc2, dtype, scale)

    def forward(self, rows: Tensor, residual: Tensor) -> Tensor:
        rows = nn.LayerNorm.forward(self.norm, rows)  # A subclass may expect (B, C, H, W).
        return self.fc2.add_to_residual(self.fc1(rows, "gelu"), residual)


class PackedConvNeXtBlock(nn.Module):
    """A `ConvNeXtBlock`. Shapes: (B, C, H, W) -> (B, C, H, W), fastest in `channels_last` format."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.depthwise = block.conv_dw
        self.mlp = PackedMlp(block.norm, block.mlp, dtype, block.gamma)

    def forward(self, x: Tensor) -> Tensor:
        residual = x.permute(0, 2, 3, 1)
        rows = self.depthwise(x).permute(0, 2, 3, 1).flatten(0, 2)
        return self.mlp(rows, residual.flatten(0, 2)).view(residual.shape).permute(0, 3, 1, 2)


class PackedTransformerBlock(nn.Module):
    """A `Block` of timm's `VisionTransformer`. Shapes: (B, tokens, C) -> (B, tokens, C)."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.head_count = block.attn.num_heads
        self.norm = block.norm1
        self.qkv = PackedLinear(block.attn.qkv, dtype)
        self.projection = PackedLinear(block.attn.proj, dtype, getattr(block.ls1, "gamma", None))
        self.mlp = PackedMlp(block.norm2, block.mlp, dtype, getattr(block.ls2, "gamma", None))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1)
        qkv = self.qkv(self.norm(rows)).view(*x.shape[:2], 3, self.head_count, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        rows = self.projection.add_to_residual(attended.reshape(len(rows), -1), rows)
        return self.mlp(rows, rows).view(x.shape)


def pack_blocks(network: nn.Module, dtype: torch.dtype) -> None:
    """Replace each supported block in `network` with its packed equivalent in evaluation mode, in place."""
    for name, child in network.named_children():
        if isinstance(child, ConvNeXtBlock) or _is_standard_convnext_block(child):
            setattr(network, name, PackedConvNeXtBlock(child, dtype))
        elif _is_standard_transformer_block(child):
            setattr(network, name, PackedTransformerBlock(child, dtype))
        else:
            pack_blocks(child, dtype)


def _is_standard_convnext_block(block: Any) -> bool:
    return (
        _is_timm_class(block, "ConvNeXtBlock")
        and _is_standard_mlp(block.norm, block.mlp)
        and block.gamma is not None
        and isinstance(block.shortcut, nn.Identity)
    )


def _is_standard_transformer_block(block: Any) -> bool:
    return (
        type(block).__module__ == "timm.models.vision_transformer"
        and _is_timm_class(block, "Block")
        and _is_standard_mlp(block.norm2, block.mlp)
        and _is_timm_class(block.attn, "Attention")
        and _list_active_children(block.attn) == ["qkv", "proj"]
    )


def _is_standard_mlp(norm: nn.Module, mlp: Any) -> bool:
    return (
        (type(norm) is nn.LayerNorm or _is_timm_class(norm, "LayerNorm", "LayerNorm2d"))
        and _is_timm_class(mlp, "Mlp")
        and _list_active_children(mlp) == ["fc1", "act", "fc2"]
        and type(mlp.act).__name__ == "GELU"  # timm's class or PyTorch's.
        and getattr(mlp.act, "approximate", "none") == "none"
    )


def _is_timm_class(module: nn.Module, *class_names: str) -> bool:
    """Compare by name, which avoids importing timm. A subclass does not match."""
    return type(module).__module__.startswith("timm.") and type(module).__name__ in class_names


def _list_active_children(module: nn.Module) -> list[str]:
    """Return the names of the children that are not the identity in evaluation mode."""
    return [name for name, child in module.named_children() if not isinstance(child, nn.Identity | nn.Dropout)]
