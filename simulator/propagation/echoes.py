"""From patches at the keys to the receiver's outputs at every snapshot."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from ambiray.simulator.propagation.algebra import Split, Vec, lag, single
from ambiray.simulator.propagation.legs import Leg
from ambiray.simulator.propagation.timeline import at_snapshots, taps, turns_at_snapshots
from ambiray.simulator.runtime import kernel


class Sums(NamedTuple):
    """What has been added up so far over one chunk."""

    h: Complex[Array, "interval snapshot output rx tx"]
    echo_power: Float[Array, "interval snapshot"]


class Delays(NamedTuple):
    """The band's response to a path of length centre + x·reach, as a Chebyshev series in x."""

    centre: Any  # (key,)
    reach: Any
    series: Any  # (key, term, output)


def steering(
    direction: Vec, length: Array, rotation: Array, offsets: Array, wavelength: Array
) -> Split:
    """Each element's field at each patch, over the phase centre's. Axes: key, element, patch."""
    offset = Vec(*single(offsets @ rotation.T).T[..., None])
    length = single(length)[:, None]
    growth = offset @ offset - 2 * length * (offset @ direction[:, None])
    distance = jnp.sqrt(jnp.maximum(length**2 + growth, 1e-12))
    return lag(growth / (wavelength * (distance + length))) * (length / distance)


def _chebyshev(x: Float[Array, "key patch"], terms: int) -> Float[Array, "key term patch"]:
    if terms > 12:
        angle = jnp.arccos(jnp.clip(x, -0.999999, 0.999999))
        return lag(angle[:, None] * single(np.arange(terms)[:, None] / (2 * np.pi))).re
    basis = [jnp.ones_like(x), x]
    while len(basis) < terms:
        basis.append(2 * x * basis[-1] - basis[-2])
    return jnp.stack(basis[:terms], axis=1)


def _contract(weights: Split, field: Split) -> Complex[Array, "interval snapshot n"]:
    """Sum over patches, as one real matrix product."""
    left, right = (jnp.concatenate([part.re, part.im], axis=1) for part in (field, weights))
    product = jnp.einsum("isp,inp->isn", left, right, precision="highest")
    (rr, ri), (ir, ii) = (jnp.split(half, 2, axis=2) for half in jnp.split(product, 2, axis=1))
    return jax.lax.complex(rr - ii, ri + ir)


@functools.partial(kernel, static_argnames="stride")
def add_echo(
    sums: Sums,
    amplitude: Split,
    legs: tuple[Leg, Leg],
    arrays: list[tuple[Split, Split]],
    delays: Delays,
    wavelength: Array,
    stride: int,
) -> Sums:
    """Add one pair of legs. `arrays` holds the rx and tx steering for each way along it.

    Amplitudes and path lengths follow cubics between keys. Steering and the band's
    response change far more slowly, and follow straight lines.
    """
    length = legs[0].length + legs[1].length
    field = at_snapshots(amplitude, stride) * lag(turns_at_snapshots(length / wavelength, stride))
    steer = functools.reduce(Split.__add__, (rx[:, :, None] * tx[:, None] for rx, tx in arrays))
    keys, terms, outputs = delays.series.shape
    basis = _chebyshev(single((length - delays.centre[:, None]) / delays.reach), terms)
    # Apply the band before the sum over patches or after it, whichever is less work.
    early = outputs <= terms
    spectrum: Any = basis
    if early:
        series = Split.of(delays.series)
        spectrum = sum(series[:, term, :, None] * basis[:, term, None] for term in range(terms))
    weights = (steer[:, None] * spectrum[:, :, None, None]).map(
        lambda w: w.reshape(keys, -1, length.shape[1])
    )

    h = sums.h
    later = (np.arange(stride, dtype=np.float32) / stride)[:, None, None, None]
    for tap, share in ((0, 1.0),) if stride == 1 else ((1, 1 - later), (2, later)):
        part = _contract(taps(weights, stride)[tap][:, 0], field).reshape(
            *h.shape[:2], -1, *h.shape[3:]
        )
        if not early:
            series_now = taps(delays.series, stride)[tap][:, 0]
            part = jnp.einsum("isnrt,ino->isort", part, series_now, precision="highest")
        h = h + part * share
    power = field.map(lambda patches: patches.sum(-1)).power
    return Sums(h, sums.echo_power + len(arrays) * power)
