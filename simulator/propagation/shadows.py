"""Bodies' shadows on the specular paths: Kirchhoff's integral over the silhouette.

Each body multiplies a path by 1 − K, so that bodies in line deepen a shadow. K is taken
over the union of the body's parts, so an arm in front of the torso counts once.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int

from ambiray.simulator.propagation.algebra import Split, Vec, lag, single, smoothstep
from ambiray.simulator.propagation.ellipsoids import Ellipsoids, approach
from ambiray.simulator.propagation.link import End
from ambiray.simulator.propagation.sheets import Partitions, passing
from ambiray.simulator.runtime import kernel

_END_M = 0.2  # a shadow fades as its body draws level with an antenna
_KNOTS = 24  # heights of the axis that serve any array
_CAP = 4.0  # a part narrows this steeply above and below its outline


class Lines(NamedTuple):
    """Segments of specular paths, each on the line between two images of the antennas."""

    from_tx: Any  # (3, 4, line): takes the transmitter to its image
    from_rx: Any
    mirrors: Any  # (2, 4, line): planes at the segment's ends, facing it

    def ends(self, tx: Array, rx: Array) -> tuple[Vec, Vec]:
        start, end = (
            Vec(*position).times(affine[:, :3]) + Vec(*affine[:, 3])
            for position, affine in ((tx, self.from_tx), (rx, self.from_rx))
        )
        return start, end


class Silhouette(NamedTuple):
    """The outlines of a body's parts."""

    origin: Float[Any, "3 key"]
    points: Float[Any, "3 #key point"]  # from the origin
    edges: Int[Any, "part edge 2"]
    centres: Float[Any, "3 part #key"]


def _between_ends(along: Array, length: Array) -> Array:
    return smoothstep(along / _END_M) * smoothstep((length - along) / _END_M)


def nearness(
    start: Vec, end: Vec, origin: Array, whole: Ellipsoids, wavelength: Array
) -> Float[Array, "*line key"]:
    """1 while a body is within about a Fresnel radius of a line, and 0 once it is well clear."""
    ray, offset = single((end - start, Vec(*origin) - start))
    offset, length = offset + Vec(*whole.centre), ray.norm + 1e-6
    direction = ray * (1 / length)
    along = jnp.clip(offset @ direction, 0, length)
    blur = 1.5 * wavelength * along * (1 - along / length) + 1e-3
    miss = approach(whole, 5.0, offset, direction, (0, length), blur).miss
    return smoothstep((2.5 - miss) / 1.5) * _between_ends(along, length)


@kernel
def weights(
    lines: Lines,
    tx: Array,
    rx: Array,
    origin: Array,
    whole: Ellipsoids,
    partitions: Partitions | None,
    wavelength: Array,
) -> Float[Array, "line key"]:
    """How fully a body's silhouette counts on each line."""
    start, end = (point[:, None] for point in lines.ends(tx, rx))
    centre = Vec(*origin) + Vec(*whole.centre)
    weight = nearness(start, end, origin, whole, wavelength)
    for plane in lines.mirrors[..., None]:
        weight *= smoothstep(single(centre @ Vec(*plane[:3]) + plane[3]) / 0.05)
    ray = end - start
    nearest = start + ray * ((centre - start) @ ray / (ray @ ray + 1e-12))
    return weight * passing(partitions, centre, nearest)


def fresnel_integral(x: Float[Array, "*n"]) -> Split:
    """∫₀ˣ exp(−jπs²/2) ds, within 0.002 (Abramowitz and Stegun, 7.3.32–33)."""
    size = jnp.abs(x)
    f = (1 + 0.926 * size) / (2 + size * (1.792 + 3.104 * size))
    g = 1 / (2 + size * (4.142 + size * (3.492 + 6.67 * size)))
    return (Split(0.5, -0.5) + Split(-g, f) * lag(x * x / 4)) * jnp.where(x < 0, -1.0, 1.0)


def _fresnel_plane(
    points: Vec, direction: Vec, length: Array, wavelength: Array
) -> tuple[Array, Array]:
    """Coordinates across the line in which the exact detour is (u² + v²)·λ/4. v points up."""
    level = direction.cross(Vec(jnp.where(jnp.abs(direction.z) > 0.9999, 1.0, 0.0), 0.0, 1.0))
    level = level * (1 / level.norm)
    u, v, along = points @ level, points @ level.cross(direction), points @ direction
    square = u * u + v * v + 1e-12
    # Detour over squared offset, for each end, in a form that keeps its precision.
    ratio = sum(
        1 / (jnp.sqrt(d * d + square) + d)
        for d in (jnp.maximum(along, 1e-3), jnp.maximum(length - along, 1e-3))
    )
    scale = jnp.sqrt(4 * ratio / wavelength)
    return u * scale, v * scale


def _spans(
    u: Float[Array, "point key"],
    v: Float[Array, "point key"],
    edges: Int[Array, "part edge 2"],
    rows: Float[Array, "key row"],
) -> Float[Array, "2 part key row"]:
    """How far each part reaches to the right and to the left, along each row."""
    (u0, u1), (v0, v1) = u[edges.T][..., None], v[edges.T][..., None]
    slope = (u1 - u0) * (v1 - v0) / ((v1 - v0) ** 2 + 1e-8)
    sign = np.array([1, -1], np.float32)[:, None, None, None]

    def widen(reach: Array, edge: tuple[Array, ...]) -> tuple[Array, None]:
        intercept, gradient, low, high = edge
        at = jnp.minimum(jnp.maximum(rows, low), high)
        return jnp.maximum(
            reach, sign * (intercept + gradient * at) - _CAP * jnp.abs(rows - at)
        ), None

    start = jnp.full((2, len(edges), *rows.shape), -1e9, jnp.float32)
    lines = (u0 - slope * v0, slope, jnp.minimum(v0, v1), jnp.maximum(v0, v1))
    # A few edges at a time: XLA stops vectorising if it is given them all.
    return jax.lax.scan(widen, start, lines, unroll=6)[0]


def _union(left: Float[Array, "part *n"], right: Float[Array, "part *n"]) -> tuple[Array, Array]:
    """Trim overlapping spans so that they cover the same ground once."""
    order = np.arange(len(left))[:, None, None]
    start = left
    for other in range(len(left)):
        earlier = jnp.where(other < order, left[other] <= left, left[other] < left)
        start = jnp.maximum(start, jnp.where(earlier, right[other], start))
    return start, jnp.maximum(right, start)


def _axis_shifts(
    lines: Lines, line: Array, ways: list[tuple[Array, Array]], along: Array, length: Array
) -> Vec:
    """How far the line between two elements runs from the line between the phase centres.

    Each way holds the offsets at the line's start and end. Axes: key, way, pair of elements.
    """
    share = jnp.clip(along / length, 0.02, 0.98)[:, None, None]
    shifts = []
    for reverse, (at_start, at_end) in enumerate(ways):
        first = Vec(*at_start.T).times(lines.from_tx[:, :3, line])[None, :] * (1 - share)
        second = Vec(*at_end.T).times(lines.from_rx[:, :3, line])[:, None] * share
        shifts.append([(c.mT if reverse else c).reshape(len(along), -1) for c in first + second])
    return single(Vec(*(jnp.stack(axis, 1) for axis in zip(*shifts, strict=True))))


def _knots(shifts: Float[Array, "key n"], count: int) -> tuple[Array, Float[Array, "key n knot"]]:
    """At most `count` shifts from which a smooth function of all of them follows, and how."""
    if shifts.shape[1] <= count:
        return shifts, jnp.eye(shifts.shape[1], dtype=jnp.float32)[None]
    most = jnp.abs(shifts).max(1, keepdims=True) + 1e-6
    knots = np.polynomial.chebyshev.chebpts2(count).astype(np.float32)
    others = knots[(np.arange(count)[:, None] + np.arange(1, count)) % count].T
    x = (shifts / most)[..., None]
    factors = ((x - other) / (knots - other) for other in others)
    return most * knots, functools.reduce(jnp.multiply, factors)


def _integral(left: Array, right: Array, borders: Array, du: Array, dv: Array) -> Split:
    """K over the rows' spans, about the axes (du, dv) of shape (key, n).

    It is integrated on a small grid of axes, and polynomials through those serve the rest.
    """
    (du, along_u), (dv, along_v) = _knots(du, 3), _knots(dv, _KNOTS)
    spans = [fresnel_integral(end[:, :, None] - du[..., None]) for end in (left, right)]
    strips = (spans[1] - spans[0]).map(lambda parts: parts.sum(0))
    upward = fresnel_integral(borders[:, None] - dv[..., None])
    grid = strips[:, :, None] * (upward[..., 1:] - upward[..., :-1])[:, None]
    return Split(0.0, 0.5) * grid.map(
        lambda rows: (jnp.matmul(along_u, rows.sum(-1), precision="highest") * along_v).sum(-1)
    )


@functools.partial(kernel, static_argnames=("rows", "both_ways"))
def transmission(
    lines: Lines,
    line: Int[Array, ""],
    weight: Float[Array, "line key"],
    ends: tuple[End, End],
    silhouette: Silhouette,
    wavelength: Array,
    rows: int,
    both_ways: bool,
) -> Complex[Array, "way key pair"]:
    """The factor by which one body's shadow multiplies the paths along one line.

    Pairs of elements are numbered with the receiver's slowest.
    """
    (tx, rx), (origin, outline, edges, centres) = ends, silhouette
    start, end = (point[line] for point in lines.ends(tx.position, rx.position))
    ray, offset = single((end - start, Vec(*origin) - start))
    length = ray.norm
    direction = ray * (1 / length)
    u, v = _fresnel_plane(offset + Vec(*outline.swapaxes(1, 2)), direction, length, wavelength)
    low, high = v.min(0)[:, None], v.max(0)[:, None]
    borders = low + (high - low) * np.linspace(0, 1, rows + 1, dtype=np.float32)
    right, left = _spans(u, v, edges, (borders[:, 1:] + borders[:, :-1]) / 2)
    along = (offset + Vec(*centres)) @ direction
    middle = (right - left) / 2
    half = jnp.maximum(right + left, 0) / 2 * _between_ends(along, length)[..., None]
    # The barriers keep XLA from working the spans out again for each use.
    spans = jax.lax.optimization_barrier((middle - half, middle + half))
    left, right = jax.lax.optimization_barrier(_union(*spans))

    ways = [(tx.offsets, rx.offsets), (rx.offsets, tx.offsets)][: 1 + both_ways]
    depth = jnp.clip(along.mean(0), _END_M, jnp.maximum(length - _END_M, _END_M))
    shifts = _axis_shifts(lines, line, ways, depth, length)
    across = shifts - direction * (shifts @ direction)
    du, dv = _fresnel_plane(
        across + direction * depth[:, None, None], direction, length, wavelength
    )
    blocked = _integral(left, right, borders, du.reshape(len(du), -1), dv.reshape(len(dv), -1))
    return (1 - blocked * weight[line][:, None]).joined.reshape(du.shape).swapaxes(0, 1)
