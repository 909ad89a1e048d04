"""Doppler spectra and radial speed."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from numpy.lib.stride_tricks import sliding_window_view


class Spectrogram(NamedTuple):
    times: Float[np.ndarray, " window"]  # of the windows' middles [s]
    doppler_hz: Float[np.ndarray, " doppler"]  # positive when approaching
    power: Float[np.ndarray, "window doppler"]  # a steady tone peaks at its own power


def blackman_harris(size: int) -> Float[np.ndarray, " size"]:
    angle = 2 * np.pi * np.outer(np.arange(size) + 0.5, np.arange(4)) / size
    return np.cos(angle) @ [0.35875, -0.48829, 0.14128, -0.01168]


def spectrogram(
    signal: Complex[np.ndarray, "time channel"],
    rate_hz: float,
    window_s: float = 0.25,
    hop_s: float = 0.02,
) -> Spectrogram:
    """Blackman–Harris windows on the signal less its mean, with power averaged over channels."""
    size, hop = min(max(round(window_s * rate_hz), 2), len(signal)), max(round(hop_s * rate_hz), 1)
    taper = blackman_harris(size)
    windows = sliding_window_view(signal - signal.mean(0, dtype=complex), size, axis=0)[::hop]
    spectra = np.fft.fftshift(np.fft.fft(windows * taper / taper.sum(), 4 * size), -1)
    return Spectrogram(
        (hop * np.arange(len(windows)) + (size - 1) / 2) / rate_hz,
        np.fft.fftshift(np.fft.fftfreq(4 * size, 1 / rate_hz)),
        (np.abs(spectra) ** 2).mean(1),
    )


def range_rate(
    z: Complex[np.ndarray, "time antenna"], *, wavelength: float, interval_s: float
) -> Float[np.ndarray, "time-1 antenna"]:
    """Radial speed of the dominant mover [m/s], positive when receding.

    This is Eqn 9 of the ARS paper, taken from rad/s by the round trip's λ/4π. Remove static
    echoes first. It is unambiguous up to λ / (4·interval_s).
    """
    return -wavelength / (4 * np.pi) * np.angle(z[1:] * z[:-1].conj()) / interval_s
