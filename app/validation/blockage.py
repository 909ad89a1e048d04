"""Shadows of plates and people on a 4 m link, against Kirchhoff's integral."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from matplotlib.figure import Figure

from ambiray.scenes import build_scene, load_recipe
from ambiray.validation.references import friis, kirchhoff
from ambiray.validation.results import Result, above, below, decibels, near, power
from ambiray.validation.setups import mesh_file, sound, sounder

_CHEST_M = 1.3
_CELL_M = 0.002
_LOSSES = {5.24e9: (6, 20), 60.48e9: (12, 35)}  # dB; published for an adult


def _link(carrier: float) -> dict[str, object]:
    return sounder([-2, 0, _CHEST_M], [2, 0, _CHEST_M], carrier, rate_hz=50)


def _cells(screen: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    y0, z0, y1, z1 = screen.bounds
    y, z = np.meshgrid(*(np.arange(a + _CELL_M / 2, b, _CELL_M) for a, b in ((y0, y1), (z0, z1))))
    inside = shapely.contains_xy(screen, y, z)
    return y[inside], z[inside]


def plate(figure: Figure) -> Iterator[Result]:
    sheet = {"mesh": mesh_file("box", 0.002, 0.5, 1.8), "material": "metal"}
    y, z = _cells(shapely.box(-0.25, -0.9, 0.25, 0.9))
    places = np.arange(75) / 50 - 1.2
    for axes, carrier in zip(figure.subplots(1, 2), _LOSSES, strict=True):
        moving = sheet | {"position": [0, -1.2, _CHEST_M], "velocity": [0, 1, 0]}
        measured = sound(_link(carrier), 1.5, objects=[moving]) / friis(4, carrier)
        expected = np.array([kirchhoff(y + at, z, _CELL_M**2, 2, carrier) for at in places])
        yield below(
            f"error at {carrier / 1e9:g} GHz, over the free field",
            "1",
            np.abs(measured - expected),
            0.1,
        )
        axes.plot(places, decibels(np.abs(expected) ** 2), "k", lw=0.8, label="Kirchhoff")
        axes.plot(places, decibels(np.abs(measured) ** 2), ".", label="Ambiray")
        axes.set(title=f"{carrier / 1e9:g} GHz", xlabel="plate's centre [m]", ylabel="field [dB]")
        axes.legend()
    carrier = 60.48e9
    pairs: dict[str, dict[str, Any]] = {
        "plates": {"objects": [sheet | {"position": [x, 0, _CHEST_M]} for x in (-0.7, 0.7)]},
        "people": {"people": [{"position": [x, 0]} for x in (-0.7, 0.7)]},
    }
    for name, scene in pairs.items():
        loss = -decibels(power(sound(_link(carrier), **scene) / friis(4, carrier)))
        yield above(f"loss behind two {name} in line at 60 GHz", "dB", loss, 15)


def _silhouette(heading_deg: float) -> shapely.Geometry:
    recipe = {
        "people": [{"position": [0, 0], "heading_deg": heading_deg}],
        "radios": {"a": _link(5e9)},
    }
    person = build_scene(load_recipe(recipe).episode(0, 0)).people[0]
    origin, vertices = person.place(np.zeros(1))
    points = vertices[:, 0].T + origin - [0, 0, _CHEST_M]
    return shapely.union_all(
        shapely.make_valid(shapely.polygons(points[person.shape.faces][..., 1:]))
    )


def adult(figure: Figure) -> Iterator[Result]:
    places = np.linspace(-0.1, 0.1, 21)
    panels = dict(zip(_LOSSES, figure.subplots(1, 2), strict=True))
    for colour, (stance, heading) in enumerate((("facing", 0), ("sideways", 90))):
        y, z = _cells(_silhouette(heading))
        for carrier, axes in panels.items():
            people = ([{"position": [0, at], "heading_deg": heading}] for at in places)
            measured = np.array([sound(_link(carrier), people=one) for one in people]) / friis(
                4, carrier
            )
            expected = np.array([kirchhoff(y + at, z, _CELL_M**2, 2, carrier) for at in places])
            loss, name = -decibels(power(measured)), f"{stance} at {carrier / 1e9:g} GHz"
            if stance == "facing":
                low, high = _LOSSES[carrier]
                yield Result(
                    f"loss, {name}, against published", "dB", (low + high) / 2, loss, low, high
                )
            yield near(
                f"loss, {name}, against Kirchhoff", "dB", loss, -decibels(power(expected)), 3
            )
            axes.plot(places, decibels(np.abs(expected) ** 2), f"C{colour}", lw=0.8)
            axes.plot(places, decibels(np.abs(measured) ** 2), f"C{colour}o", label=stance)
            axes.set(
                title=f"{carrier / 1e9:g} GHz",
                xlabel="offset [m]",
                ylabel="field [dB], with Kirchhoff as lines",
            )
            axes.legend()
