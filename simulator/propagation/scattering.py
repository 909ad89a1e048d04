"""Everything that one body scatters: the sum over pairs of legs."""

import functools
from collections.abc import Sequence

import numpy as np

from ambiray.scenes.scene import Building
from ambiray.simulator.propagation import legs, optics, targets
from ambiray.simulator.propagation.algebra import Split
from ambiray.simulator.propagation.band import STEP_M
from ambiray.simulator.propagation.echoes import Delays, Sums, add_echo, steering
from ambiray.simulator.propagation.link import Link
from ambiray.simulator.propagation.routes import Route, routes
from ambiray.simulator.propagation.targets import Target

_TX, _RX = 0, 1


def _delays(link: Link, target: Target, pair: tuple[Route, Route], reach: float) -> Delays:
    length = sum(np.linalg.norm(target.spheres.centres - route.image, axis=1) for route in pair)
    centre = STEP_M * np.round(length / STEP_M) * (link.band.spread > 0)
    return Delays(centre, reach, link.band.expansion(centre, reach))


def add_body(
    sums: Sums,
    link: Link,
    building: Building,
    depth: int,
    obstacles: tuple[int, ...],
    target: Target,
    bodies: Sequence[Target],
    stride: int,
) -> Sums:
    """Add the paths that touch `target` once, and the walls up to `depth` times."""
    ends, wavelength = (link.tx, link.rx), np.float32(link.band.wavelength)
    surface = targets.facets(target.origin, target.vertices, target.patches.corners)
    eta = link.medium(target.body.material)
    reach = 2 * targets.reach(target.body) + STEP_M / 2
    outward = routes(building, link.places[_TX], depth, target.spheres)
    inward = outward if link.shared else routes(building, link.places[_RX], depth, target.spheres)

    # A leg with more than half of the reflections serves few pairs, so memory stays bounded.
    @functools.lru_cache(maxsize=32)
    def leg(route: Route, end: int) -> legs.Leg | None:
        return legs.trace(link, ends[end], building, route, obstacles, target, surface, bodies)

    def steer(route: Route, traced: legs.Leg, end: int) -> Split:
        return steering(
            traced.direction, traced.length, route.affine[:3, :3], ends[end].offsets, wavelength
        )

    for i, first in enumerate(outward):
        for second in inward[i if link.shared else 0 :]:
            if len(first.mirrors) + len(second.mirrors) > depth:
                break
            sent = leg(first, _TX)
            heard = sent and leg(second, _TX if link.shared else _RX)
            if not (sent and heard):
                continue
            weights = optics.couplings(sent, heard, eta, target.origin, target.whole, wavelength)
            amplitude = optics.scattered(sent, heard, surface[1], *weights)
            arrays = [(steer(second, heard, _RX), steer(first, sent, _TX))]
            if link.shared and first is not second:  # the way back scatters the same
                arrays.append((steer(first, sent, _RX), steer(second, heard, _TX)))
            delays = _delays(link, target, (first, second), reach)
            sums = add_echo(
                sums, amplitude, (sent, heard), arrays, delays, link.band.wavelength, stride
            )
    return sums
