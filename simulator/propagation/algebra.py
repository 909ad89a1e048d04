"""Complex numbers and 3-vectors as separate real arrays, which XLA vectorises well."""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

T = TypeVar("T")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Split:
    """A complex array."""

    re: Any
    im: Any

    def __add__(self, other: Any) -> "Split":
        if isinstance(other, Split):
            return Split(self.re + other.re, self.im + other.im)
        return Split(self.re + other, self.im)

    def __mul__(self, other: Any) -> "Split":
        if isinstance(other, Split):
            return Split(
                self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re
            )
        return Split(self.re * other, self.im * other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Split":
        return Split(-self.re, -self.im)

    def __sub__(self, other: Any) -> "Split":
        return self + -other

    def __rsub__(self, other: Any) -> "Split":
        return -self + other

    def __truediv__(self, other: "Split") -> "Split":
        return self * Split(other.re, -other.im) * (1 / (other.power + 1e-18))

    def __getitem__(self, index: Any) -> "Split":
        return self.map(lambda part: part[index])

    def map(self, linear: Callable[[Any], Any]) -> "Split":
        return Split(linear(self.re), linear(self.im))

    @property
    def power(self) -> Float[Array, "*n"]:
        return self.re**2 + self.im**2

    @property
    def joined(self) -> Complex[Array, "*n"]:
        return jax.lax.complex(*jnp.broadcast_arrays(self.re, self.im))

    @staticmethod
    def of(values: Complex[ArrayLike, "*n"]) -> "Split":
        return Split(single(jnp.real(values)), single(jnp.imag(values)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Vec:
    """Three components, each real or `Split`. `a @ b` is the dot product, with no conjugate."""

    x: Any
    y: Any
    z: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y, self.z))

    def __add__(self, other: "Vec") -> "Vec":
        return Vec(*map(operator.add, self, other))

    def __sub__(self, other: "Vec") -> "Vec":
        return Vec(*map(operator.sub, self, other))

    def __mul__(self, factor: Any) -> "Vec":
        return Vec(*(component * factor for component in self))

    def __matmul__(self, other: "Vec") -> Any:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def __getitem__(self, index: Any) -> "Vec":
        return Vec(*(component[index] for component in self))

    def cross(self, other: "Vec") -> "Vec":
        (a, b, c), (d, e, f) = self, other
        return Vec(b * f - c * e, c * d - a * f, a * e - b * d)

    def times(self, matrix: Any) -> "Vec":
        """matrix · self, for a matrix whose two leading axes are 3 × 3."""
        return Vec(*(self @ Vec(*row) for row in matrix))

    def mirrored(self, normal: "Vec") -> "Vec":
        return self - normal * (2 * (self @ normal))

    @property
    def norm(self) -> Float[Array, "*n"]:
        return jnp.sqrt(self @ self + 1e-18)


def single(tree: T) -> T:
    """In single precision. Only whole path lengths need double."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), tree)


def smoothstep(x: Float[Array, "*n"]) -> Float[Array, "*n"]:
    """0 up to x = 0, and 1 from x = 1, with no kink."""
    x = jnp.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def _series(function: Callable[[np.ndarray], np.ndarray], terms: int) -> list[float]:
    """A polynomial in t² that follows an even function for |t| ≤ ½, highest power first."""
    fit = np.polynomial.Chebyshev.interpolate(lambda s: function(np.sqrt(s)), terms - 1, [0, 0.25])
    return fit.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()


_VERSINE = _series(lambda t: (1 - np.cos(2 * np.pi * t)) / t**2, 6)
_SINE_LAG = _series(lambda t: (2 * np.pi * t - np.sin(2 * np.pi * t)) / t**3, 6)


def _horner(coefficients: list[float], x: Array) -> Array:
    return functools.reduce(lambda total, c: total * x + c, coefficients[1:], coefficients[0])  # type: ignore[return-value, arg-type]


def wrap(turns: Float[Array, "*n"]) -> Float[Array, "*n"]:
    return single(turns - jnp.round(turns))


def deficits(t: Float[Array, "*n"]) -> tuple[Float[Array, "*n"], Float[Array, "*n"]]:
    """1 − cos x and x − sin x for x = 2πt and |t| ≤ ½, both accurate as t nears zero."""
    square = t * t
    return square * _horner(_VERSINE, square), t * square * _horner(_SINE_LAG, square)


def lag(turns: Float[Array, "*n"]) -> Split:
    """exp(−j2π·turns)."""
    t = wrap(turns)
    versine, sine_lag = deficits(t)
    return Split(1 - versine, sine_lag - 2 * np.pi * t)


def concrete(values: ArrayLike) -> np.ndarray:
    """The value, even while `jax.grad` follows it."""
    if isinstance(values, jax.core.Tracer):
        values = jax.lax.stop_gradient(values)
    return np.asarray(values)
