"""Keys, at which the geometry is solved, and the snapshots between them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

MAX_STRIDE = 512


def cubic(stride: int) -> Float[np.ndarray, "snapshot tap"]:
    """Lagrange weights on four keys, for the snapshots from the second key up to the third."""
    if stride == 1:
        return np.ones((1, 1), np.float32)
    powers = np.vander(np.arange(stride) / stride, 4)
    return (powers @ np.linalg.inv(np.vander(np.arange(-1.0, 3.0)))).astype(np.float32)


def taps(values: Any, stride: int) -> list[Any]:
    """For each interval, the keys that its snapshots are made from, with an axis for those."""
    count, width = len(jax.tree.leaves(values)[0]), cubic(stride).shape[1]
    return [values[tap : count - width + 1 + tap, None] for tap in range(width)]


def at_snapshots(values: Any, stride: int) -> Any:
    """From (key, n) to (interval, snapshot, n). Constant values come through exactly."""
    if stride == 1:
        return values[:, None]
    keys, weights = taps(values, stride), cubic(stride)[..., None]
    return sum(((keys[tap] - keys[1]) * weights[:, tap] for tap in (0, 2, 3)), keys[1])


def turns_at_snapshots(
    turns: Float[Array, "key n"], stride: int
) -> Float[Array, "interval snapshot n"]:
    """The same for a large phase, in single precision and up to whole turns."""
    keys, weights = taps(turns, stride), cubic(stride)[..., None]
    start = keys[len(keys) // 3]
    result = (start - start.round()).astype(np.float32)
    for tap in (0, 2, 3) if stride > 1 else ():
        result = result + (keys[tap] - start).astype(np.float32) * weights[:, tap]
    return result


class Timeline(NamedTuple):
    times: Float[np.ndarray, " time"]
    stride: int  # snapshots per key

    @staticmethod
    def of(times: Float[np.ndarray, " time"], update_hz: float) -> "Timeline":
        """Keys at `update_hz` or faster, if the times are evenly spaced; else at every time."""
        steps = np.diff(times)
        if len(times) < 8 or not np.allclose(steps, steps[0], rtol=1e-6, atol=0) or steps[0] <= 0:
            return Timeline(times, 1)
        return Timeline(times, int(np.clip(1 / (steps[0] * update_hz), 1, MAX_STRIDE)))

    def chunks(self, most_keys: int) -> Iterator[Float[np.ndarray, " key"]]:
        """Key times, in equal chunks whose snapshots follow on and cover all the times."""
        times, stride = self
        halo = 0 if stride == 1 else 3
        intervals = math.ceil(len(times) / stride)
        size = math.ceil(intervals / math.ceil(intervals / max(most_keys - halo, 1)))
        for start in range(0, intervals, size):
            keys = np.arange(start, start + size + halo)
            if stride == 1:
                yield times[keys.clip(max=len(times) - 1)]
            else:
                yield times[0] + (keys - 1) * stride * (times[-1] - times[0]) / (len(times) - 1)
