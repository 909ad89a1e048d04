"""The specular paths of a link, as bodies come and go across them."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from ambiray.scenes.scene import Building
from ambiray.simulator.propagation import shadows
from ambiray.simulator.propagation.algebra import concrete
from ambiray.simulator.propagation.echoes import Sums
from ambiray.simulator.propagation.images import Path, find_paths, mirroring
from ambiray.simulator.propagation.link import Link
from ambiray.simulator.propagation.routes import transform
from ambiray.simulator.propagation.shadows import Lines
from ambiray.simulator.propagation.sheets import Partitions
from ambiray.simulator.propagation.specular import BATCH, path_gains
from ambiray.simulator.propagation.targets import Target
from ambiray.simulator.propagation.timeline import at_snapshots
from ambiray.simulator.runtime import kernel

_LINES = 128  # in one call
_ANYWHERE = np.array([0, 0, 0, 1.0])  # a plane that everything is in front of


class _Segments(NamedTuple):
    batches: list[Lines]
    users: list[list[tuple[int, int]]]  # the paths along each line, and whether they run backwards


@functools.lru_cache(maxsize=64)
def _segments(
    building: Building, places: tuple[tuple[float, ...], ...], paths: tuple[Path, ...], shared: bool
) -> _Segments:
    """The distinct lines that paths run along. With a shared antenna, both ways are one."""
    surfaces, (tx, rx) = building.surfaces, np.array(places)
    found: dict[object, tuple[list[np.ndarray], list[tuple[int, int]]]] = {}
    for number, path in enumerate(paths):
        mirrors = path.mirrors
        for cut in range(len(mirrors) + 1):
            halves = mirrors[:cut], mirrors[cut:][::-1]
            maps = [mirroring(surfaces, half) for half in halves]
            planes = []
            for half, image in zip(halves, map(transform, maps, (tx, rx)), strict=True):
                plane = (
                    np.append(surfaces[half[-1]].normal, -surfaces[half[-1]].offset)
                    if half
                    else None
                )
                planes.append(_ANYWHERE if plane is None else -plane * np.sign(plane @ [*image, 1]))
            line = [maps[0][:3], maps[1][:3], np.array(planes)]
            backwards = shared and halves not in found and halves[::-1] in found
            entry = found.setdefault(halves[::-1] if backwards else halves, (line, []))
            entry[1].append((number, int(backwards)))
    lines = [line for line, _ in found.values()]
    batches = []
    for first in range(0, len(lines), _LINES):
        columns = (
            np.stack(column, axis=-1) for column in zip(*lines[first : first + _LINES], strict=True)
        )
        padded = [np.pad(c, [(0, 0), (0, 0), (0, _LINES - c.shape[-1])]) for c in columns]
        batches.append(Lines(*padded))
    return _Segments(batches, [users for _, users in found.values()])


@kernel
def _dim(
    factors: Complex[Array, "key path pair"],
    ways: Complex[Array, "way key pair"],
    way: Array,
    path: Array,
) -> Complex[Array, "key path pair"]:
    return factors.at[:, path].set(factors[:, path] * ways[way])


@functools.partial(kernel, static_argnames="stride")
def _add(sums: Sums, factors: Complex[Array, "key path pair"], gains: Array, stride: int) -> Sums:
    # Only the change is interpolated, so paths that no body touches stay exactly constant.
    change = (factors - 1).reshape(len(factors), BATCH, *gains.shape[2:])
    change = jnp.einsum("kprt,port->kort", change, gains, precision="highest")
    change = at_snapshots(change.reshape(len(change), -1), stride).reshape(sums.h.shape)
    return sums._replace(h=sums.h + (change + gains.sum(0)))


class SpecularPaths:
    def __init__(
        self,
        building: Building,
        link: Link,
        depth: int,
        partitions: Partitions | None,
        direct: bool,
    ) -> None:
        self._building, self._link, self._partitions = building, link, partitions
        paths = find_paths(building, *link.places, depth)
        self.paths = tuple(path for path in paths if direct or path.mirrors)
        found = self.batches(link)
        self.gains = [gains for gains, _ in found]
        self.unshadowed = [total for _, total in found]

    def batches(self, link: Link) -> list[tuple[Array, Array]]:
        """`path_gains` of every path, over this link's band."""
        paths, surfaces = self.paths, self._building.surfaces
        return [
            path_gains(link, surfaces, paths[i : i + BATCH]) for i in range(0, len(paths), BATCH)
        ]

    def _shadow(self, factors: list[Array], target: Target) -> None:
        link, wavelength = self._link, np.float32(self._link.band.wavelength)
        antennas = link.tx.position, link.rx.position
        batches, users = _segments(self._building, link.places, self.paths, link.shared)
        outlines = target.body.shape.outlines
        edges = (outlines - outlines.min()).astype(np.int32)
        silhouette = shadows.Silhouette(target.origin, target.outline, edges, target.parts.centre)
        rows = 16 * int(np.clip(round(0.7 / math.sqrt(wavelength)), 2, 8))
        for first, lines in zip(range(0, len(users), _LINES), batches, strict=True):
            weight = shadows.weights(
                lines, *antennas, target.origin, target.whole, self._partitions, wavelength
            )
            for line in np.flatnonzero(concrete(weight)[: len(users) - first].any(1)):
                ends = link.tx, link.rx
                ways = shadows.transmission(
                    lines, line, weight, ends, silhouette, wavelength, rows, link.shared
                )
                # A path that runs both ways along one line is listed twice, and dimmed twice.
                for path, way in users[first + line]:
                    batch, column = divmod(path, BATCH)
                    factors[batch] = _dim(factors[batch], ways, way, column)

    @property
    def lengths(self) -> Float[np.ndarray, " path"]:
        """Between the phase centres."""
        tx, rx = np.array(self._link.places)
        maps = [mirroring(self._building.surfaces, path.mirrors) for path in self.paths]
        return np.array([np.linalg.norm(transform(affine, tx) - rx) for affine in maps])

    def factors(self, targets: Sequence[Target], keys: int, pairs: int) -> list[Any]:
        """What the bodies' shadows leave of each batch of paths. Axes: key, path, pair."""
        factors: list[Any] = [np.ones((keys, BATCH, pairs), np.complex64)] * len(self.gains)
        for target in targets:
            self._shadow(factors, target)
        return factors

    def add_to(self, sums: Sums, targets: Sequence[Target], keys: int, stride: int) -> Sums:
        factors = self.factors(targets, keys, math.prod(sums.h.shape[3:]))
        for batch, gains in zip(factors, self.gains, strict=True):
            sums = _add(sums, batch, gains, stride)
        return sums
