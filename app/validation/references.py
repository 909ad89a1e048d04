"""Closed forms and plain integrals, which share no code with the solver."""

import numpy as np
from jaxtyping import Complex, Float
from scipy import special

C = 299_792_458.0


def friis(
    distance: Float[np.ndarray, "*n"] | float, frequency: Float[np.ndarray, "*n"] | float
) -> np.ndarray:
    turns = np.multiply(distance, frequency) / C
    return np.exp(-2j * np.pi * turns) / (4 * np.pi * turns)


def layer(
    eta: complex, cos: np.ndarray | float, wavelengths: float | None, wave: str
) -> tuple[np.ndarray, np.ndarray]:
    """Reflection and transmission of a TE or TM wave, by the layer's transfer matrix."""
    normal = np.sqrt(eta - 1 + np.square(cos) + 0j)
    ratio = normal / cos / (1 if wave == "TE" else eta)
    if wavelengths is None:
        return (1 - ratio) / (1 + ratio), 0 * ratio
    phase = 2 * np.pi * wavelengths * normal
    through = 1 / (np.cos(phase) + 0.5j * (ratio + 1 / ratio) * np.sin(phase))
    return 0.5j * (1 / ratio - ratio) * np.sin(phase) * through, through


def mie(
    eta: complex, ka: float, bistatic: Float[np.ndarray, " angle"]
) -> Float[np.ndarray, "2 angle"]:
    """A sphere's cross-section over πa², for the field across the plane of scattering and in it."""
    index, n = np.sqrt(np.conj(eta)), np.arange(1, int(ka + 4 * ka ** (1 / 3) + 3))
    inner = index * ka
    slopes = [0j]
    for order in range(int(max(n[-1], abs(inner))) + 30, 1, -1):
        slopes.append(order / inner - 1 / (slopes[-1] + order / inner))
    slope = np.array(slopes[::-1][: len(n)])
    orders = np.arange(len(n) + 1)
    psi = ka * special.spherical_jn(orders, ka)
    xi = psi + 1j * ka * special.spherical_yn(orders, ka)
    a, b = (
        (factor * psi[1:] - psi[:-1]) / (factor * xi[1:] - xi[:-1]) * (2 * n + 1) / (n * (n + 1))
        for factor in (slope / index + n / ka, slope * index + n / ka)
    )
    cos = -np.cos(bistatic)
    pi = special.legendre_p_all(len(n), cos, diff_n=1)[1]
    tau = n[:, None] * cos * pi[1:] - (n[:, None] + 1) * pi[:-1]
    return 4 * np.abs([a @ pi[1:] + b @ tau, a @ tau + b @ pi[1:]]) ** 2 / ka**2


def kirchhoff(
    across: np.ndarray, up: np.ndarray, cell_m2: float, half_link: float, frequency: float
) -> Complex[np.ndarray, ""]:
    """The field behind a screen at mid-link, over the free field, with exact distances.

    `across` and `up` are the middles of the screen's cells, measured from the line of sight.
    """
    r = np.sqrt(half_link**2 + across**2 + up**2)
    wavelets = np.exp(-4j * np.pi * frequency / C * (r - half_link)) * half_link / r**3
    return 1 - 1j * frequency / C * 2 * half_link * cell_m2 * wavelets.sum()
