"""The ARS receiver at one point per TDD period: Eqn 7 of its paper, with leakage and noise.

z is the mixer's mean output while the base station sends, over the forwarded power.
"""

import functools

import numpy as np
from jaxtyping import Complex, Float

from ambiray.scenes.antennas import SPEED_OF_LIGHT, Aerial
from ambiray.scenes.nr import SYMBOLS, Cell
from ambiray.scenes.radios import Ars
from ambiray.simulator.propagation import Band, Channel, channel
from ambiray.simulator.receivers.recording import Field, Job, Recording, clock, hardware
from ambiray.simulator.waveforms.nr_frame import subcarrier_offsets
from ambiray.simulator.waveforms.nr_traffic import Schedule, allocated, schedule, spectrum

FORWARDED_W = 0.01
THERMAL_W_PER_HZ = 1.380649e-23 * 290
DWELL_S = 20e-6
SETTLING_S = 4e-6
# E|X|⁴ of unit-power square QAM, by bits per symbol.
_KURTOSIS = np.array([1 + 0.4 * (2**bits - 4) / (2**bits - 1) if bits else 1 for bits in range(9)])


@functools.lru_cache(maxsize=128)
def _quadrature(cell: Cell, subcarriers: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two offsets for each resource block in use, with their shares of the power and its square.

    They keep the mean and spread of the block's power, which gives the sum over its twelve
    subcarriers within 0.2% for paths up to 150 m.
    """
    powers, squares, _ = spectrum(cell, subcarriers)
    used = powers.reshape(-1, 12).any(1)
    powers, squares, offsets = (
        a.reshape(-1, 12)[used] for a in (powers, squares, subcarrier_offsets(cell))
    )
    mean = np.average(offsets, 1, powers)[:, None]
    spread = np.sqrt(np.average((offsets - mean) ** 2, 1, powers))[:, None]
    # Every block keeps its place, so that all loads share one compilation.
    padding = (0, 2 * int((~used).sum()))
    nodes = np.pad((mean + spread * [-1, 1]).ravel(), padding, "edge")
    return nodes, *(np.pad(a.sum(1).repeat(2) / 2, padding) for a in (powers, squares))


def chain_delay(radio: Ars, offsets_hz: np.ndarray) -> Complex[np.ndarray, " frequency"]:
    """The signal chain's delay, less the oscillator chain's."""
    return np.exp(-2j * np.pi * (radio.carrier_hz + offsets_hz) * radio.delay_offset_s)


@functools.lru_cache(maxsize=32)
def _band(radio: Ars) -> Band:
    offsets, powers, _ = _quadrature(radio.cell, allocated(radio))
    return Band(radio.carrier_hz, offsets, (powers * chain_delay(radio, offsets))[None])


def leakage(
    radio: Ars, rx: Aerial, offsets_hz: np.ndarray
) -> Complex[np.ndarray, "frequency antenna"]:
    """What goes straight across the board, in place of the direct path."""
    delays = np.linalg.norm(rx.elements, axis=1) / SPEED_OF_LIGHT
    level = 10 ** (radio.leakage_db / 20) * (radio.impairments != "none")
    return level * np.exp(-2j * np.pi * np.outer(radio.carrier_hz + offsets_hz, delays))


def self_noise_factor(cell: Cell, bits: np.ndarray, window_s: float) -> np.ndarray:
    """η: the variance of an OFDM signal's power over a window, against a Gaussian signal's.

    Each subcarrier's own power is steadier than Gaussian while it stays within one symbol,
    and a cyclic prefix repeats what is already in a long window.
    """
    useful, symbol = 1 / cell.spacing_hz, 1 / (SYMBOLS * cell.slot_rate_hz)
    short, long = sorted((window_s, symbol))
    within_symbol = short * (1 - short / (3 * long)) / useful
    repeated = 2 * (1 - useful / symbol) * max(0.0, 1 - useful / window_s)
    return 1 + repeated - (2 - _KURTOSIS[bits]) * within_symbol


def _symbols_heard(radio: Ars, plan: Schedule) -> Float[np.ndarray, "period slot"]:
    subcarriers = allocated(radio)
    symbols = np.resize(spectrum(radio.cell, subcarriers).symbols, plan.busy.shape)
    return symbols * plan.busy if subcarriers else symbols


def _noise(
    radio: Ars, job: Job, found: Channel, plan: Schedule
) -> Complex[np.ndarray, "time antenna"]:
    """Self-noise and thermal noise. Self-noise follows all that is received, moving or not.

    It is not circular: over a path as long as the oscillator's, it changes only the amplitude.
    """
    cell, antennas = radio.cell, len(job.rx.elements)
    offsets, _, squares = _quadrature(cell, allocated(radio))
    h = (found.empty[..., 0] + leakage(radio, job.rx, offsets)) * chain_delay(radio, offsets)[
        :, None
    ]
    symbols = _symbols_heard(radio, plan) + 1e-9
    seconds = symbols.sum(1, keepdims=True) / (SYMBOLS * cell.slot_rate_hz)
    seconds *= (1 - SETTLING_S / DWELL_S) / antennas
    eta = np.average(self_noise_factor(cell, plan.bits, DWELL_S - SETTLING_S), 1, symbols)[:, None]
    scale = eta / (cell.spacing_hz * seconds)
    variance = scale * (squares @ np.abs(h) ** 2 + squares.sum() * found.echo_power[:, None])
    pseudo = scale * (squares @ h**2)
    thermal = THERMAL_W_PER_HZ * 10 ** (radio.noise_figure_db / 10) / (FORWARDED_W * seconds)
    along, across = np.moveaxis(job.stream("self noise").normal(size=(*variance.shape, 2)), -1, 0)
    own = (
        np.sqrt(variance + np.abs(pseudo)) * along
        + 1j * np.sqrt((variance - np.abs(pseudo)).clip(0)) * across
    )
    hiss = job.stream("thermal noise").normal(size=(*variance.shape, 2)) @ [1, 1j]
    return (own * np.exp(0.5j * np.angle(pseudo)) + np.sqrt(thermal) * hiss) / np.sqrt(2)


def receive(radio: Ars, job: Job) -> Recording:
    band = _band(radio)
    assert band.weights is not None
    found = channel(job.scene, job.tx, job.rx, band, job.times)
    z = found.h[:, 0, :, 0] + band.weights @ leakage(radio, job.rx, band.offsets_hz)
    plan = schedule(radio, len(job.times), job.stream("traffic"))
    valid = _symbols_heard(radio, plan).any(1)
    if radio.impairments != "none":
        z = z + _noise(radio, job, found, plan)
    z = np.where(valid[:, None], z, 0).astype(np.complex64)
    return Recording(
        {
            "z": Field(("time", "antenna"), z, "1", "mixer output over forwarded power"),
            **clock(job.times, valid),
            **hardware(job, radio.carrier_hz, "tx", "antenna"),
        },
        {},
        {},
    )
