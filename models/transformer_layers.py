"""Attention and deconvolution as plain matrix products, which XLA runs several times quicker.

With the same weights they compute what Flax's stock layers do.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from ambiray.models.layers import drawn, filled, linear

Tokens = Float[Array, "batch token width"]


def dense(layer: nnx.Linear, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
    return layer(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)


def layer_norm(width: int, random: np.random.Generator) -> nnx.LayerNorm:
    return nnx.LayerNorm(width, rngs=nnx.Rngs(0))


class Attention(nnx.Module):
    def __init__(self, width: int, heads: int, random: np.random.Generator) -> None:
        self.heads = heads
        self.query, self.key, self.value = (linear(width, width, random) for _ in range(3))
        self.out = linear(width, width, random, gain=0.5)

    def __call__(self, x: Tokens) -> Tokens:
        query, key, value = (
            dense(layer, x).reshape(*x.shape[:2], self.heads, -1).transpose(0, 2, 1, 3)
            for layer in (self.query, self.key, self.value)
        )
        weights = jax.nn.softmax(query * query.shape[-1] ** -0.5 @ key.swapaxes(2, 3))
        return dense(self.out, (weights @ value).transpose(0, 2, 1, 3).reshape(x.shape))


class Block(nnx.Module):
    """Eqns 17 and 18."""

    def __init__(self, width: int, heads: int, random: np.random.Generator) -> None:
        self.norm1, self.norm2 = layer_norm(width, random), layer_norm(width, random)
        self.attention = Attention(width, heads, random)
        self.widen = linear(width, 4 * width, random)
        self.narrow = linear(4 * width, width, random, gain=0.5)

    def __call__(self, x: Tokens) -> Tokens:
        x += self.attention(self.norm1(x))
        return x + dense(self.narrow, jax.nn.gelu(dense(self.widen, self.norm2(x))))


class Deconvolution(nnx.Module):
    """A 4 × 4 kernel at a stride of 2, which doubles the image."""

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        self.kernel = nnx.Param(drawn(random, (4, 4, inputs, outputs), (2 * inputs) ** -0.5))
        self.bias = nnx.Param(filled(outputs))

    def __call__(self, x: Float[Array, "batch y x inputs"]) -> Float[Array, "batch 2y 2x outputs"]:
        count, size, _, inputs = x.shape
        padded, kernel = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), self.kernel[...]
        pairs = [padded[:, i : i + size + 1, j : j + size + 1] for i in (0, 1) for j in (0, 1)]
        taps = kernel.reshape(2, 2, 2, 2, inputs, -1)[:, ::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5)
        y = jnp.concatenate(pairs, -1).reshape(-1, 4 * inputs) @ taps.reshape(4 * inputs, -1)
        y = y.reshape(count, size + 1, size + 1, 2, 2, -1).transpose(0, 1, 3, 2, 4, 5)
        return y.reshape(count, 2 * size + 2, 2 * size + 2, -1)[:, 1:-1, 1:-1] + self.bias[...]
