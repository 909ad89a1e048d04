"""Reflection and transmission at flat interfaces (ITU-R P.2040-3, §2.2)."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ambiray.simulator.propagation.algebra import Split, Vec, lag


class Coefficients(NamedTuple):
    te: Split
    tm: Split


def _refracted(eta: Split, cos: Float[Array, "*n"]) -> Split:
    """√(η − sin²θ), whose imaginary part is not positive."""
    square = eta - 1 + cos * cos
    re = jnp.sqrt((jnp.sqrt(square.power + 1e-18) + square.re) / 2 + 1e-12)
    return Split(re, square.im / (2 * re))


def half_space(eta: Split, cos: Float[Array, "*n"]) -> Coefficients:
    """Eqn 37. At normal incidence tm = −te."""
    s = _refracted(eta, cos)
    return Coefficients((cos - s) / (cos + s), (eta * cos - s) / (eta * cos + s))


def slab(
    eta: Split, wavelengths: Float[Array, "*n"], cos: Float[Array, "*n"]
) -> tuple[Coefficients, Coefficients]:
    """Reflection and transmission of a slab this many wavelengths thick: Eqns 43 and 44.

    An infinite thickness makes a half-space.
    """
    finite = jnp.isfinite(wavelengths)
    q = _refracted(eta, cos) * jnp.where(finite, wavelengths, 0)
    across = lag(q.re) * jnp.where(finite, jnp.exp(2 * jnp.pi * q.im), 0)
    reflected, transmitted = [], []
    for r in half_space(eta, cos):
        echoes = 1 - r * r * across * across
        reflected.append(r * (1 - across * across) / echoes)
        transmitted.append((1 - r * r) * across / echoes)
    return Coefficients(*reflected), Coefficients(*transmitted)


def interact(field: Vec, incoming: Vec, outgoing: Vec, normal: Vec, by: Coefficients) -> Vec:
    """The field after an interface, for unit directions of travel.

    This form needs no plane of incidence, so it holds at normal incidence too.
    """
    cos_in, cos_out = incoming @ normal, outgoing @ normal
    parallel = (field @ normal) * (1 / (1 - cos_in**2 + 1e-6))
    change = (normal - outgoing * cos_out) * by.tm - (normal - incoming * cos_in) * by.te
    return field * by.te + change * parallel
