"""What a base station sends in each slot, and the spectrum that this makes."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ambiray.scenes.nr import BITS, Cell
from ambiray.scenes.radios import Ars
from ambiray.simulator.waveforms.nr_frame import frame


class Schedule(NamedTuple):
    """Axes: TDD period, slot."""

    busy: Bool[np.ndarray, "period slot"]
    bits: Int[np.ndarray, "period slot"]  # per data symbol


def schedule(radio: Ars, periods: int, rng: np.random.Generator) -> Schedule:
    busy, level = np.moveaxis(rng.uniform(size=(periods, len(radio.tdd_pattern), 2)), -1, 0)
    bits = (
        2 + 2 * (4 * level).astype(int)
        if radio.modulation == "adaptive"
        else BITS[radio.modulation]
    )
    return Schedule(
        (busy < radio.traffic) & bool(allocated(radio)), np.broadcast_to(bits, busy.shape)
    )


def allocated(radio: Ars) -> range:
    """The subcarriers that carry data: whole resource blocks, and one at least under any load."""
    total = radio.cell.blocks
    count = max(round(radio.load * total), int(radio.load > 0)) * (radio.traffic > 0)
    first = {"lowest": 0, "centred": (total - count) // 2, "highest": total - count}[
        radio.allocation
    ]
    return range(12 * first, 12 * (first + count))


class Spectrum(NamedTuple):
    """Of the symbols that ARS measures: those with data, or in an idle cell the SSB's."""

    powers: Float[np.ndarray, " subcarrier"]  # the mean while sending; they sum to one
    squares: Float[np.ndarray, " subcarrier"]  # the mean square on the same scale
    symbols: Int[np.ndarray, " slot"]  # in each slot of a frame, if it is busy


@functools.lru_cache(maxsize=512)
def spectrum(cell: Cell, subcarriers: range) -> Spectrum:
    layout = frame(cell)
    sent = layout.broadcast.copy()
    sent[..., subcarriers.start : subcarriers.stop] = True
    power = np.abs(layout.grid) ** 2 * sent
    active = power.any(-1)
    power = power[active].astype(float)
    power /= power.sum(1).mean()
    return Spectrum(power.mean(0), (power**2).mean(0), active.sum(1))
