"""What people and objects have in common: a closed mesh that moves."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Float32

from ambiray.scenes.materials import Material
from ambiray.scenes.shapes import Shape


class Placed(NamedTuple):
    """A mesh over time. Only the origin needs double precision, however far it travels."""

    origin: Float[np.ndarray, "time 3"]
    vertices: Float32[np.ndarray, "3 #time vertex"]  # from the origin; one time if rigid


class Body(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def material(self) -> Material: ...

    @property
    def pace(self) -> float:
        """How fast its shape and shadow change, where 1 is a walker and 0 is at rest."""

    def place(self, times: Float[np.ndarray, " time"]) -> Placed: ...

    def for_wavelength(self, wavelength: float) -> "Body":
        """The same body, with faces that are small enough for this wavelength."""
