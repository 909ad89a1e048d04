"""Everything that one body scatters: the sum over pairs of legs."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ambiray.scenes.scene import Building
from ambiray.simulator.propagation import legs, optics, targets
from ambiray.simulator.propagation.algebra import Split, Vec
from ambiray.simulator.propagation.band import STEP_M
from ambiray.simulator.propagation.echoes import Delays, Sums, add_echo, steering
from ambiray.simulator.propagation.link import Link
from ambiray.simulator.propagation.routes import Route, routes
from ambiray.simulator.propagation.targets import Target
from ambiray.simulator.runtime import kernel

_TX, _RX = 0, 1
_steering = kernel(steering)


class LegPair(NamedTuple):
    """From the transmitter to a body, and from the receiver to it."""

    routes: tuple[Route, Route]
    legs: tuple[legs.Leg, legs.Leg]
    amplitude: Split  # (key, patch), without the phase of the path

    def on_host(self) -> "LegPair":
        """As NumPy arrays, without what only the optics needed."""
        sent, heard = (
            legs.Leg(None, np.asarray(leg.length), Vec(*map(np.asarray, leg.direction)), None, None)  # type: ignore[arg-type]
            for leg in self.legs
        )
        return LegPair(self.routes, (sent, heard), self.amplitude.map(np.asarray))


def _delays(link: Link, target: Target, pair: tuple[Route, Route], reach: float) -> Delays:
    length = sum(np.linalg.norm(target.spheres.centres - route.image, axis=1) for route in pair)
    centre = STEP_M * np.round(length / STEP_M) * (link.band.spread > 0)
    return Delays(centre, reach, link.band.expansion(centre, reach))


def leg_pairs(
    link: Link,
    building: Building,
    depth: int,
    obstacles: tuple[int, ...],
    target: Target,
    bodies: Sequence[Target],
) -> Iterator[LegPair]:
    """The paths that touch `target` once, and the walls up to `depth` times.

    With a shared antenna, a pair stands for its reverse too.
    """
    ends, wavelength = (link.tx, link.rx), np.float32(link.band.wavelength)
    eta = link.medium(target.body.material)
    outward = routes(building, link.places[_TX], depth, target.spheres, link.band.wavelength)
    inward = (
        outward
        if link.shared
        else routes(building, link.places[_RX], depth, target.spheres, link.band.wavelength)
    )

    # A leg with more than half of the reflections serves few pairs, so memory stays bounded.
    @functools.lru_cache(maxsize=32)
    def leg(route: Route, end: int) -> legs.Leg | None:
        return legs.trace(link, ends[end], building, route, obstacles, target, bodies)

    for i, first in enumerate(outward):
        for second in inward[i if link.shared else 0 :]:
            if len(first.mirrors) + len(second.mirrors) > depth:
                break
            sent = leg(first, _TX)
            heard = sent and leg(second, _TX if link.shared else _RX)
            if not (sent and heard):
                continue
            weights = optics.couplings(sent, heard, eta, target.origin, target.whole, wavelength)
            amplitude = optics.scattered(sent, heard, target.facets, *weights)
            yield LegPair((first, second), (sent, heard), amplitude)


def add_body(sums: Sums, link: Link, target: Target, pairs: Iterable[LegPair], stride: int) -> Sums:
    ends, wavelength = (link.tx, link.rx), np.float32(link.band.wavelength)
    reach = 2 * targets.reach(target.body) + STEP_M / 2

    def steer(route: Route, traced: legs.Leg, end: int) -> Split:
        return _steering(
            traced.direction, traced.length, route.affine[:3, :3], ends[end].offsets, wavelength
        )

    for (first, second), (sent, heard), amplitude in pairs:
        arrays = [(steer(second, heard, _RX), steer(first, sent, _TX))]
        if link.shared and first is not second:  # the way back scatters the same
            arrays.append((steer(first, sent, _RX), steer(second, heard, _TX)))
        delays = _delays(link, target, (first, second), reach)
        sums = add_echo(
            sums, amplitude, (sent, heard), arrays, delays, link.band.wavelength, stride
        )
    return sums
