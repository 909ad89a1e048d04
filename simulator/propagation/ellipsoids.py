"""Ellipsoids that stand for bodies and their parts, where a soft shadow is enough."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32

from ambiray.simulator.propagation.algebra import Vec, smoothstep

PART_SIZE = 3.0  # a part's squared semi-axes over its variances
_UPPER = np.triu_indices(3)
_SYMMETRIC = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])


class Ellipsoids(NamedTuple):
    centre: Any  # (3, ...), from the body's origin
    axes: Any  # (3, 3, ...), as rows
    variances: Any  # (3, ...), of the surface along each axis [m²]

    def pick(self, index: Any) -> "Ellipsoids":
        return Ellipsoids(
            self.centre[:, *index], self.axes[:, :, *index], self.variances[:, *index]
        )


def fit(
    vertices: Float32[np.ndarray, "3 key vertex"], shares: Float32[np.ndarray, "part vertex"]
) -> Ellipsoids:
    """The second moments of each part, and last of the whole body. Axes: ..., part, key."""
    shares = np.vstack([shares, shares.mean(0)])
    products = (vertices[i] * vertices[j] for i, j in zip(*_UPPER, strict=True))
    moments = np.stack([shares @ values.T for values in (*vertices, *products)]).astype(float)
    centre = moments[:3]
    covariance = moments[3:][_SYMMETRIC] - centre[:, None] * centre
    variances, axes = np.linalg.eigh(np.moveaxis(covariance, (0, 1), (-2, -1)))
    arrays = (centre, axes.transpose(3, 2, 0, 1), np.moveaxis(variances.clip(1e-6), -1, 0))
    return Ellipsoids(*(np.ascontiguousarray(array, np.float32) for array in arrays))


class Approach(NamedTuple):
    distance: Float[Array, "*n"]  # along the ray
    miss: Float[Array, "*n"]  # squared, and 1 where the ray grazes the blurred ellipsoid
    fill: Float[Array, "*n"]  # the true outline's area over the blurred one's


def approach(
    shape: Ellipsoids, size: float, offset: Vec, direction: Vec, span: tuple[Any, Any], blur: Array
) -> Approach:
    """How near a ray comes to an ellipsoid of squared semi-axes size·variances + blur.

    `offset` leads from the ray's origin to the ellipsoid's centre.
    """
    x, d = offset.times(shape.axes), direction.times(shape.axes)
    a, b, c = (size * variance for variance in shape.variances)
    metric = Vec(1 / (a + blur), 1 / (b + blur), 1 / (c + blur))
    weighted = Vec(*(m * component for m, component in zip(metric, d, strict=True)))
    inverse = 1 / (weighted @ d + 1e-6)
    distance = jnp.clip(weighted @ x * inverse, *span)
    miss = metric @ Vec(*(gap**2 for gap in x - d * distance))
    outline = b * c * d.x**2 + a * c * d.y**2 + a * b * d.z**2
    return Approach(distance, miss, jnp.sqrt(outline * math.prod(metric) * inverse + 1e-12))


def opacity(near: Approach) -> Float[Array, "*n"]:
    """Blurring spreads a shadow, and keeps its area."""
    edge = 0.25 + 0.75 * smoothstep(4 * (1 - near.fill))
    return near.fill * smoothstep(0.5 + (1 - near.miss) / (2 * edge))


def shaded_width(parts: Ellipsoids) -> Float[np.ndarray, " key"]:
    """How far from the body's origin, seen from above, `opacity` can reach without its blur."""
    level = ((parts.axes[:, :2] ** 2).sum(1) * parts.variances).sum(0)
    return (np.hypot(*parts.centre[:2]) + np.sqrt(2 * PART_SIZE * level)).max(0)
