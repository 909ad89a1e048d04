"""The field that an antenna lays on each patch of a body, by one route."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ambiray.scenes.scene import Building
from ambiray.simulator.propagation import sheets
from ambiray.simulator.propagation.algebra import Split, Vec, concrete, single, smoothstep
from ambiray.simulator.propagation.ellipsoids import PART_SIZE, Ellipsoids, approach, opacity
from ambiray.simulator.propagation.fresnel import interact, slab
from ambiray.simulator.propagation.link import End, Link
from ambiray.simulator.propagation.patterns import Element, radiated
from ambiray.simulator.propagation.routes import Route
from ambiray.simulator.propagation.sheets import DEPTH_M, Sheet
from ambiray.simulator.propagation.targets import Facets, Target
from ambiray.simulator.runtime import differentiating, kernel

_CLEAR_M = 0.1  # an occluder counts fully from this far in front of a patch
_NO_PLANE = np.zeros(4, np.float32)


class Segment(NamedTuple):
    """A straight stretch, between two distances from an image. Axes: key, patch."""

    image: Vec
    direction: Vec
    start: Float[Array, "key patch"]
    end: Float[Array, "key patch"]
    length: Float[Array, "key patch"]  # of the whole leg


class Leg(NamedTuple):
    image: Any  # (3,)
    length: Float[Array, "key patch"]
    direction: Vec  # of travel, at the body
    field: Vec  # at one metre
    excess: tuple[Array, Array, Array]  # the way to each corner, less `length` [wavelengths]


def _until(image: Vec, direction: Vec, start: Array, length: Array, plane: Array) -> Segment:
    """The segment that ends on `plane`; or on the body, if the plane has no normal."""
    normal = Vec(*plane[:3])
    slope = direction @ normal
    distance = -(image @ normal + plane[3]) / jnp.where(jnp.abs(slope) < 1e-6, 1e-6, slope)
    end = jnp.where(normal @ normal > 0, jnp.clip(distance, -1e3, length + 1e3), length)
    return Segment(image, direction, start, end, length)


def _image(antenna: Array, affine: Array) -> Vec:
    return Vec(*antenna).times(affine[:3, :3]) + Vec(*affine[:3, 3])


@kernel
def _launch(
    centres: Vec, antenna: Array, affine: Array, element: Element, plane: Array
) -> tuple[Segment, Vec]:
    ray = jax.lax.optimization_barrier(single(centres - _image(antenna, affine)))
    length = ray.norm
    departure = (ray * (1 / length)).times(single(affine[:3, :3].T))
    first = _until(Vec(*single(antenna)), departure, 0 * departure.x, length, plane)
    return first, radiated(element, jax.lax.optimization_barrier(departure))


@kernel
def _mirror(
    segment: Segment, covered: Array, surface: Sheet, plane: Array, wavelength: Array
) -> tuple[Segment, Array]:
    """The next segment, and how much of the beam has met all its mirrors so far."""
    image, direction, start, end, length = segment
    normal = sheets.normal(surface)
    soft = sheets.softness(wavelength, end, length - end)
    share = sheets.coverage(surface, image + direction * end, soft, seal=False)
    share *= smoothstep((length - end) * jnp.abs(direction @ normal) / DEPTH_M + 0.5)
    # Near a corner, two mirrors hand over to the same two in the other order.
    share *= smoothstep((end - start) / (2 * soft) + 2) * (end > 0)
    image = image - normal * (2 * sheets.height(surface, image))
    return _until(image, direction.mirrored(normal), end, length, plane), jnp.minimum(
        covered, share
    )


@kernel
def _reflect(field: Vec, direction: Vec, surface: Sheet, eta: Array, wavelength: Array) -> Vec:
    normal = sheets.normal(surface)
    by, _ = slab(Split(*single(eta)), surface.thickness / wavelength, jnp.abs(direction @ normal))
    return interact(field, direction, direction.mirrored(normal), normal, by)


def _blocked(segment: Segment, surface: Sheet, wavelength: Array) -> Array:
    """How much of the beam passes through a surface."""
    image, direction, start, end, length = segment
    slope = direction @ sheets.normal(surface)
    distance = -sheets.height(surface, image) / jnp.where(jnp.abs(slope) < 1e-6, 1e-6, slope)
    # Segments overlap a little at a mirror, so that nothing leaks between them.
    past = jnp.where(
        start == 0, distance > 0, smoothstep((distance - start) * jnp.abs(slope) / DEPTH_M + 1)
    )
    short = smoothstep((end - distance) * jnp.abs(slope) / DEPTH_M + (end != length))
    distance = jnp.clip(distance, -1e3, length + 1e3)
    soft = sheets.softness(wavelength, distance, length - distance)
    return past * short * sheets.coverage(surface, image + direction * distance, soft, seal=True)


@kernel
def _cross(field: Vec, segment: Segment, walls: Array, eta: Array, wavelength: Array) -> Vec:
    """Through each of a batch of walls, as `sheets.packed` gives them."""
    direction = segment.direction

    def through(field: Vec, share: Array, surface: Sheet, medium: Split) -> Vec:
        normal = sheets.normal(surface)
        _, by = slab(medium, surface.thickness / wavelength, jnp.abs(direction @ normal))
        return field * (1 - share) + interact(field, direction, direction, normal, by) * share

    def met(index: Any, field: Vec) -> tuple[Vec, Array, Sheet, Split]:
        surface, material = sheets.unpacked(walls[index])
        return field, _blocked(segment, surface, wavelength), surface, Split(*single(eta)[material])

    def meet(index: Array, field: Vec) -> Vec:
        operands = met(index, field)
        return jax.lax.cond(operands[1].any(), through, lambda field, *_: field, *operands)

    if differentiating():
        return through(*met(0, field))
    return jax.lax.fori_loop(0, (walls[:, -1] >= 0).sum(), meet, field)


@kernel
def _shade(
    lit: Array,
    segment: Segment,
    origin: Array,
    parts: Ellipsoids,
    own: Int[Array, " patch"],
    wavelength: Array,
) -> Array:
    """`lit`, dimmed by the parts of one body. No patch is shaded by its `own` part."""
    image, direction, start, end, length = segment

    def dim(part: Array, lit: Array) -> Array:
        shape = jax.lax.optimization_barrier(parts.pick((part, ..., None)))
        offset = Vec(*(single(origin)[..., None] + shape.centre)) - image
        along = jnp.clip(offset @ direction, 0, length)
        blur = 0.5 * wavelength * along * (1 - along / length) + 1e-4
        near = approach(shape, PART_SIZE, offset, direction, (start, end), blur)
        ahead = smoothstep((length - near.distance) / _CLEAR_M) * smoothstep(
            (end - start) / _CLEAR_M
        )
        # Past a mirror, a part that only the blur reaches belongs to the other segment.
        within = smoothstep((near.distance - start) / _CLEAR_M) * smoothstep(
            (end - near.distance) / _CLEAR_M
        )
        return lit * (1 - opacity(near) * ahead * within * (part != own))

    return jax.lax.fori_loop(0, parts.centre.shape[1], dim, lit)


@kernel
def _land(
    field: Vec,
    lit: Array,
    antenna: Array,
    affine: Array,
    centres: Vec,
    facets: Facets,
    wavelength: Array,
) -> Leg:
    image = _image(antenna, affine)
    ray = centres - image
    exact = ray.norm
    length = single(exact)
    direction = jax.lax.optimization_barrier(single(ray) * (1 / length))

    def excess(corner: Vec) -> Array:
        # |a + corner| − |a|, without subtracting two large numbers.
        growth = 2 * length * (corner @ direction) + corner @ corner
        return growth / (wavelength * (jnp.sqrt(jnp.maximum(length**2 + growth, 1e-12)) + length))

    a, b, c = map(excess, facets.corners)
    return Leg(jnp.stack(list(image)), exact, direction, field * lit, (a, b, c))


def trace(
    link: Link,
    end: End,
    building: Building,
    route: Route,
    obstacles: tuple[int, ...],
    target: Target,
    bodies: Sequence[Target],
) -> Leg | None:
    """Follow a route through the walls and past `bodies`. None if nothing arrives."""
    wavelength = np.float32(link.band.wavelength)
    mirrors = [sheets.sheet(building, index) for index in route.mirrors]
    planes = [*(mirror.frame[2] for mirror in mirrors), _NO_PLANE]
    segment, field = _launch(target.centres, end.position, route.affine, end.element, planes[0])
    segments = [segment]
    lit: Any = np.ones(segment.end.shape, np.float32)
    for mirror, plane in zip(mirrors, planes[1:], strict=True):
        segment, lit = _mirror(segment, lit, mirror, plane, wavelength)
        segments.append(segment)
        if not concrete(lit).any():
            return None
    nobody = np.full_like(target.patches.part, -1)
    for index, segment in enumerate(segments):
        crossed = route.crossings(index, obstacles, target.spheres, link.band.wavelength)
        for walls in sheets.packed(building, crossed, link.materials):
            field = _cross(field, segment, walls, link.eta, wavelength)
        for body in bodies:
            itself = body is target and index == len(mirrors)
            if itself and len(body.body.shape.outlines) == 1:
                continue
            if itself or route.passes(index, target.spheres, body.spheres, link.band.wavelength):
                own = target.patches.part if itself else nobody
                lit = _shade(lit, segment, body.origin, body.parts, own, wavelength)
        if index < len(mirrors):
            eta = link.medium(building.surfaces[route.mirrors[index]].material)
            field = _reflect(field, segment.direction, mirrors[index], eta, wavelength)
    return _land(field, lit, end.position, route.affine, target.centres, target.facets, wavelength)
