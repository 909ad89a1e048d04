"""A quick bound on which surfaces the rays from a point to a body can fall on."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ambiray.scenes.scene import Building
from ambiray.simulator.propagation.sheets import DEPTH_M, MAX_SOFTNESS_M, sheet

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def box_corners(low: np.ndarray, high: np.ndarray) -> Float[np.ndarray, "8 3"]:
    return low + _CORNERS * (high - low)


class Rectangles(NamedTuple):
    """Around each surface, in its own plane."""

    frames: Float[np.ndarray, "n 3 4"]
    bounds: Float[np.ndarray, "n side 2"]  # the lowest and the highest u and v
    sealed: Float[np.ndarray, "n side 2"]  # the same around the edges that fade only beyond

    def pick(self, indices: np.ndarray) -> "Rectangles":
        return Rectangles(*(column[indices] for column in self))

    def met(
        self,
        source: Float[np.ndarray, "#n 3"],
        corners: Float[np.ndarray, "8 3"],
        wavelength: float,
    ) -> Bool[np.ndarray, " n"]:
        """False only where no soft beam from `source` into the box touches the surface."""
        turn, shift = self.frames[..., :3], self.frames[..., 3:]
        start, ends = turn @ source[..., None] + shift, turn @ corners.T + shift
        above, reached = np.abs(start[:, 2]), -np.sign(start[:, 2]) * ends[:, 2]
        # The share of the way at which each ray crosses. One that stops short counts by its end.
        share = above / np.maximum(above + reached, above + 1e-12)
        crossings = start[:, :2] + share[:, None] * (ends - start)[:, :2]
        short = reached.min(1) < 0
        spots = np.concatenate(
            [crossings, np.where(short[:, None, None], ends[:, :2], crossings)], 2
        )
        middle = np.clip(0.5, share.min(1), share.max(1))
        length = np.sqrt(((ends - start) ** 2).sum(1).max(1))
        soft = np.sqrt(0.5 * wavelength * length * middle * (1 - middle) + DEPTH_M**2)
        soft = np.minimum(soft, MAX_SOFTNESS_M)[:, None]
        # A ray that ends just short of a surface is carried on to it, further the flatter it is.
        slack = short * DEPTH_M * length / np.maximum(above[:, 0] - DEPTH_M, 1e-6)
        low, high = spots.min(2) - slack[:, None], spots.max(2) + slack[:, None]

        def overlaps(bounds: np.ndarray, margin: np.ndarray) -> np.ndarray:
            return ((high >= bounds[:, 0] - margin) & (low <= bounds[:, 1] + margin)).all(1)

        near = overlaps(self.bounds, soft) | overlaps(self.sealed, 2 * soft)
        return near & (reached.max(1) > -DEPTH_M)


@functools.lru_cache(maxsize=16)
def rectangles(building: Building) -> Rectangles:
    frames, bounds = np.zeros((len(building.surfaces), 3, 4)), []
    for index, surface in enumerate(building.surfaces):
        own = sheet(building, index)
        frames[index], sealed = own.frame, own.edges[: len(surface.edges), 4] > 0
        bounds.append(
            [
                [edges.min((0, 1), initial=np.inf), edges.max((0, 1), initial=-np.inf)]
                for edges in (surface.edges, surface.edges[sealed])
            ]
        )
    return Rectangles(frames, *np.reshape(bounds, (-1, 2, 2, 2)).swapaxes(0, 1))
