"""Physical optics: what each patch of a body scatters from one leg into another."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ambiray.simulator.propagation.algebra import (
    Split,
    Vec,
    deficits,
    lag,
    single,
    smoothstep,
    wrap,
)
from ambiray.simulator.propagation.ellipsoids import Ellipsoids
from ambiray.simulator.propagation.fresnel import half_space, interact
from ambiray.simulator.propagation.legs import Leg
from ambiray.simulator.propagation.shadows import nearness
from ambiray.simulator.propagation.targets import Facets
from ambiray.simulator.runtime import kernel

_TERMINATOR = 0.15  # light fades in while a face's cosine rises from minus this to this


def mean_phasor(a: Float[Array, "*n"], b: Float[Array, "*n"], c: Float[Array, "*n"]) -> Split:
    """The mean of exp(−j2πφ) over a triangle, where φ is linear with these corner values.

    The line of the middle phase cuts the triangle in two. Each piece has two corners at that
    phase and one x beyond it, and averages 2·(1 − jx − exp(−jx))/x². Nothing cancels.
    """
    low, high = jnp.minimum(a, b), jnp.maximum(a, b)
    middle = jnp.clip(c, low, high)
    below, above = middle - jnp.minimum(low, c) + 1e-4, jnp.maximum(high, c) - middle + 1e-4

    def piece(turns: Array) -> Split:
        rest = wrap(turns)
        versine, sine_lag = deficits(rest)
        return Split(versine, sine_lag + 2 * jnp.pi * (turns - rest))

    first, second = piece(below) * above, piece(above) * below
    scale = 1 / (2 * jnp.pi**2 * below * above * (below + above))
    return lag(middle) * Split(first.re + second.re, first.im - second.im) * scale


def _reflection(sent: Leg, heard: Leg, eta: Split) -> Split:
    """The coupling by way of a mirror that joins the two legs, as at a specular point."""
    bisector = sent.direction + heard.direction
    normal = bisector * (1 / jnp.sqrt(bisector @ bisector + 1e-8))
    by = half_space(eta, normal @ sent.direction)
    return interact(sent.field, sent.direction, heard.direction * -1, normal, by) @ heard.field


@kernel
def couplings(
    sent: Leg, heard: Leg, eta: Array, origin: Array, whole: Ellipsoids, wavelength: Array
) -> tuple[Split, Split]:
    """Each patch's weights on the reflection term and on the shadow term.

    Near the line between the two images, the silhouette takes over from the shadow term.
    """
    # λ/4π from Friis, jk/4π from the integral, and ½ from averaging over both lit sides.
    scale = Split(0.0, 1 / (16 * jnp.pi * single(sent.length * heard.length) + 1e-9))
    aside = 1 - nearness(Vec(*sent.image), Vec(*heard.image), origin, whole, wavelength)
    shadow = (sent.field @ heard.field) * aside[:, None]
    return _reflection(sent, heard, Split(*single(eta))) * scale, shadow * scale


@kernel
def scattered(sent: Leg, heard: Leg, facets: Facets, reflection: Split, shadow: Split) -> Split:
    """Each patch's share of the channel, without the phase of the path through its centre."""
    ci, cs = (
        -(facets.normal @ leg.direction) - facets.height * single(1 / leg.length)
        for leg in (sent, heard)
    )
    hi, hs = (smoothstep(0.5 + cos / (2 * _TERMINATOR)) for cos in (ci, cs))
    weight = reflection * ((ci + cs) * (hi + hs)) + shadow * ((cs - ci) * (hi - hs))
    phases = (a + b for a, b in zip(sent.excess, heard.excess, strict=True))
    return (weight * mean_phasor(*phases) * facets.area).map(lambda faces: faces.sum(0))
