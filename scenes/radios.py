"""The radios' settings. A new radio adds a class here and a module in simulator/receivers."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from ambiray.scenes import nr
from ambiray.scenes.fields import Count, File, Number, Point3, Positive, Section

MAX_ELEMENTS = 256


def _in_hertz(carrier: float) -> float:
    if not 1e8 <= carrier <= 1e11:
        hint = f" For {carrier:g} GHz, write {carrier:g}e9." if 0.1 <= carrier <= 100 else ""
        raise ValueError(f"a carrier must be from 1e8 to 1e11 Hz, got {carrier:g}.{hint}")
    return carrier


Carrier = Annotated[Number, AfterValidator(_in_hertz)]
Polarization = Literal["V", "H", "RHCP", "LHCP"]
Elements = Annotated[tuple[Point3, ...], Field(min_length=1, max_length=MAX_ELEMENTS)]
PatchGain = Annotated[Number, Field(ge=3, le=30)]


def by_form(value: Any) -> str:
    """Tells a name from a mapping, so that an error speaks only of the form that was used."""
    return "<name>" if isinstance(value, str) else "<mapping>"


class PatternTable(Section):
    file: File


class Grid(Section):
    """Elements in the antenna's y–z plane, row by row from the top left."""

    rows: Annotated[Count, Field(ge=1, le=16)] = 1
    columns: Annotated[Count, Field(ge=1, le=MAX_ELEMENTS // 16)] = 1
    spacing_wavelengths: Annotated[Positive, Field(le=100)] = 0.5


class Antenna(Section):
    """One element or an array. Its own frame has x along the boresight, y left and z up."""

    position: Point3
    look_at: Point3 | None = None
    roll_deg: Number = 0.0
    pattern: Annotated[
        Annotated[Literal["isotropic", "dipole", "patch"], Tag("<name>")]
        | Annotated[PatternTable, Tag("<mapping>")],
        Discriminator(by_form),
    ] = "isotropic"
    gain_dbi: PatchGain | None = None
    polarization: Polarization = "V"
    array: Grid | None = None
    elements: Elements | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.array and self.elements:
            raise ValueError("give array or elements, not both")
        if self.gain_dbi is not None and self.pattern != "patch":
            raise ValueError("gain_dbi needs pattern: patch")
        if self.look_at == self.position:
            raise ValueError("look_at must differ from position")
        return self


class Sounder(Section):
    """The bare channel, without a receiver."""

    kind: Literal["sounder"]
    carrier_hz: Carrier = 5.24e9
    offsets_hz: Annotated[tuple[Number, ...], Field(min_length=1, max_length=4096)] = (0.0,)
    rate_hz: Annotated[Positive, Field(le=20_000)] = 200.0
    tx: Antenna
    rx: Antenna
    impairments: Literal["none"] = "none"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if max(map(abs, self.offsets_hz)) > self.carrier_hz / 2:
            raise ValueError("offsets_hz are measured from the carrier, and stay within half of it")
        return self

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.carrier_hz + min(self.offsets_hz), self.carrier_hz + max(self.offsets_hz)


class Ars(Section):
    """The self-mixing receiver of the ARS paper, lit by a 5G NR downlink."""

    kind: Literal["ars"]
    position: Point3
    look_at: Point3 | None = None
    carrier_hz: Carrier = 2.35e9
    bandwidth_hz: Positive = 40e6
    subcarrier_spacing_hz: Positive = 30e3
    load: Annotated[Number, Field(ge=0, le=1)] = 1.0
    allocation: Literal["centred", "lowest", "highest"] = "centred"
    traffic: Annotated[Number, Field(ge=0, le=1)] = 1.0
    modulation: Literal["qpsk", "16qam", "64qam", "256qam", "adaptive"] = "64qam"
    tdd_pattern: str = "DDDDDDSUUU"
    special_symbols: Annotated[Count, Field(le=14)] = 8
    delay_offset_s: Annotated[Number, Field(ge=-1e-6, le=1e-6)] = -27e-9
    leakage_db: Annotated[Number, Field(le=0)] = -40.0
    noise_figure_db: Annotated[Number, Field(ge=0, le=100)] = 2.0
    gain_dbi: PatchGain = 6.0
    polarization: Polarization = "V"
    elements: Elements | None = None
    impairments: Literal["default", "none"] = "default"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        nr.resource_blocks(self.bandwidth_hz, self.subcarrier_spacing_hz)
        nr.check_pattern(self.tdd_pattern, self.subcarrier_spacing_hz)
        if self.look_at == self.position:
            raise ValueError("look_at must differ from position")
        return self

    @property
    def rate_hz(self) -> float:
        """One point in each TDD period."""
        return self.cell.slot_rate_hz / len(self.tdd_pattern)

    @property
    def cell(self) -> nr.Cell:
        return nr.Cell(
            self.bandwidth_hz, self.subcarrier_spacing_hz, self.tdd_pattern, self.special_symbols
        )

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.carrier_hz, self.carrier_hz


Radio = Annotated[Sounder | Ars, Field(discriminator="kind")]
