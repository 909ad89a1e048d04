"""Cleaning channel estimates of what the hardware adds to each packet."""

import numpy as np
from jaxtyping import Bool, Complex, Float

Csi = Complex[np.ndarray, "*n subcarrier rx tx"]
LEAST_SNR_DB = 10.0


def amplitude(csi: Csi) -> Float[np.ndarray, "*n subcarrier rx tx"]:
    """Magnitudes over each packet's own root mean square, which undoes the gain control."""
    size = np.abs(csi)
    level = np.sqrt((size**2).mean((-3, -2, -1), keepdims=True))
    return size / np.where(level > 0, level, 1)


def _unit(values: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.angle(values)).astype(values.dtype)


def without_linear_phase(csi: Csi, offsets_hz: Float[np.ndarray, " subcarrier"]) -> Csi:
    """Take out each packet's mean delay and common phase, the same for all antennas.

    Both are means weighted by power, so a faded subcarrier cannot make them jump, as it does
    a line fitted to unwrapped phases.
    """
    offsets, axes = np.asarray(offsets_hz, float), (-3, -2, -1)
    if len(offsets) > 1:
        gaps = np.diff(offsets)
        step = np.sort(gaps)[len(gaps) // 2]
        lower = np.flatnonzero(np.isclose(gaps, step))
        turn = (csi[..., lower + 1, :, :] * csi[..., lower, :, :].conj()).sum(axes, keepdims=True)
        ramp = np.angle(turn) * (offsets / step).astype(csi.real.dtype)[:, None, None]
        csi = csi * (np.cos(ramp) - 1j * np.sin(ramp))
    return csi * _unit((csi * np.abs(csi)).sum(axes, keepdims=True)).conj()


def antenna_ratio(csi: Csi) -> Complex[np.ndarray, "*n subcarrier rx-1 tx"]:
    """Each further receive antenna over the first. Gain, phase and delay errors all cancel."""
    if csi.shape[-2] < 2:
        raise ValueError("an antenna ratio needs at least two receive antennas")
    first = csi[..., :1, :]
    return np.where(first != 0, csi[..., 1:, :] / np.where(first != 0, first, 1), 0)


def usable(
    valid: Bool[np.ndarray, " *n"], snr: Float[np.ndarray, "..."], least_db: float = LEAST_SNR_DB
) -> Bool[np.ndarray, " *n"]:
    """The quality gate. A sweep counts by its best beam, and an unknown SNR passes."""
    best = np.fmax.reduce(np.reshape(snr, (*np.shape(valid), -1)), axis=-1)
    return valid & ~(best < least_db)
