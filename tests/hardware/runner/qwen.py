"""Greedy decoding by a model with Qwen3's architecture and random weights, in plain PyTorch.

Nothing branches on a tensor's value, and every shape is fixed, so one step can be a CUDA graph.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch.nn import functional


class Shape(NamedTuple):
    layers: int
    vocabulary: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_size: int
    context: int


QWEN3_0_6B = Shape(28, 151_936, 1024, 3072, 16, 8, 128, context=512)
TINY = Shape(1, 256, 64, 128, 4, 2, 16, context=16)


def random_tensor(*size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.bfloat16, device="cuda").normal_(std=0.02)


class RmsNorm:
    def __init__(self, size: int) -> None:
        self.weight = torch.ones(size, dtype=torch.bfloat16, device="cuda")

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        wide = x.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
        return self.weight * wide.to(x.dtype)


class Position(NamedTuple):
    """What all layers need to know about the token's place."""

    slot: torch.Tensor
    cos: torch.Tensor
    sin: torch.Tensor
    mask: torch.Tensor

    def rotate(self, x: torch.Tensor) -> torch.Tensor:
        first, second = x.chunk(2, dim=-1)
        return x * self.cos + torch.cat((-second, first), dim=-1) * self.sin


class Layer:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.attention_norm, self.mlp_norm = RmsNorm(shape.hidden), RmsNorm(shape.hidden)
        self.query_norm, self.key_norm = RmsNorm(shape.head_size), RmsNorm(shape.head_size)
        self.query = random_tensor(shape.heads * shape.head_size, shape.hidden)
        self.key = random_tensor(shape.kv_heads * shape.head_size, shape.hidden)
        self.value = random_tensor(shape.kv_heads * shape.head_size, shape.hidden)
        self.output = random_tensor(shape.hidden, shape.heads * shape.head_size)
        self.gate = random_tensor(shape.intermediate, shape.hidden)
        self.up = random_tensor(shape.intermediate, shape.hidden)
        self.down = random_tensor(shape.hidden, shape.intermediate)
        self.keys = random_tensor(shape.kv_heads, shape.context, shape.head_size)
        self.values = random_tensor(shape.kv_heads, shape.context, shape.head_size)

    def attend(self, x: torch.Tensor, position: Position) -> torch.Tensor:
        def heads(weight: torch.Tensor) -> torch.Tensor:
            return functional.linear(x, weight).view(self.shape.kv_heads, -1, self.shape.head_size)

        queries = position.rotate(self.query_norm(heads(self.query)))
        self.keys.index_copy_(1, position.slot, position.rotate(self.key_norm(heads(self.key))))
        self.values.index_copy_(1, position.slot, heads(self.value))
        scores = queries @ self.keys.transpose(1, 2) * self.shape.head_size**-0.5 + position.mask
        weights = scores.softmax(-1, dtype=torch.float32).to(x.dtype)
        return functional.linear((weights @ self.values).view(1, -1), self.output)

    def __call__(self, x: torch.Tensor, position: Position) -> torch.Tensor:
        x = x + self.attend(self.attention_norm(x), position)
        normed = self.mlp_norm(x)
        gate = functional.silu(functional.linear(normed, self.gate))
        return x + functional.linear(gate * functional.linear(normed, self.up), self.down)


class Decoder:
    def __init__(self, shape: Shape) -> None:
        torch.manual_seed(1)
        self.embedding = random_tensor(shape.vocabulary, shape.hidden)
        self.layers = [Layer(shape) for _ in range(shape.layers)]
        self.norm = RmsNorm(shape.hidden)
        exponents = torch.arange(0, shape.head_size, 2) / shape.head_size
        self.frequencies = (1e6**-exponents).repeat(2).cuda()
        self.slots = torch.arange(shape.context, device="cuda")
        self.slot = torch.zeros(1, dtype=torch.long, device="cuda")
        self.token = torch.zeros(1, dtype=torch.long, device="cuda")

    def step(self) -> None:
        """Replaces `token` with the next. At the end of the context it starts again."""
        x = functional.embedding(self.token, self.embedding)
        angles = self.slot * self.frequencies
        mask = (self.slots > self.slot).to(x.dtype) * -1e4
        position = Position(self.slot, angles.cos().to(x.dtype), angles.sin().to(x.dtype), mask)
        for layer in self.layers:
            x = layer(x, position)
        self.token.copy_(functional.linear(self.norm(x), self.embedding).argmax(-1))
        self.slot.add_(1).remainder_(len(self.slots))
