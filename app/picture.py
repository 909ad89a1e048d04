"""One episode as a picture."""

import contextlib
import json
import os
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ambiray import figures
from ambiray.datasets.heatmap import heatmaps
from ambiray.datasets.store import open_dataset
from ambiray.scenes import InputError
from ambiray.scenes.antennas import SPEED_OF_LIGHT
from ambiray.scenes.recipe import stored_episode
from ambiray.scenes.scene import build_building
from ambiray.scenes.skeleton import STROKES
from ambiray.simulator.processing.doppler import spectrogram

_SPAN_S = 20.0  # of the spectrogram, at most


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-30)


def _draw_scene(
    axes: Axes, tree: xr.DataTree, episode: int, labels: xr.Dataset, frame: int
) -> None:
    attributes = tree.attrs
    index = episode + attributes.get("first_episode", 0)
    setup = stored_episode(json.loads(attributes["recipe"]), attributes["seed"], index).setup
    with contextlib.suppress(InputError, OSError):  # an imported scene's files may be elsewhere
        for surface in build_building(setup).surfaces:
            if np.isfinite(surface.thickness):
                axes.plot(*surface.lift(surface.edges)[..., :2].T, color="0.45", lw=1)
    for name, (a, b) in setup.zones.items():
        axes.fill([a[0], b[0], b[0], a[0]], [a[1], a[1], b[1], b[1]], color="0.92")
        axes.text(
            (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, name, ha="center", fontsize=7, parse_math=False
        )
    for person, route in enumerate(labels["position"].values.swapaxes(0, 1)):
        axes.plot(*route[:, :2].T, color=f"C{person}", lw=1)
        for stroke in STROKES:
            axes.plot(
                *labels["joints"][frame, person].values[stroke, :2].T, color=f"C{person}", lw=2
            )
    for name, group in tree.children.items():
        for end, marker in (("tx", "^"), ("rx", "v")) if "kind" in group.attrs else ():
            place, turn = (
                group[f"{end}_{key}"][episode].values for key in ("position", "rotation")
            )
            axes.plot(*place[:2], marker, color="k")
            axes.plot(*np.column_stack([place, place + 0.4 * turn[:, 0]])[:2], "k", lw=1)
            axes.annotate(name, place[:2], (7, 0), textcoords="offset points", fontsize=8)
    axes.set(title="Scene from above", xlabel="x [m]", ylabel="y [m]")
    axes.set_aspect("equal", "datalim")


def _draw_labels(axes: Axes, labels: xr.Dataset) -> None:
    mask = labels["mask"].values
    height, width = mask.shape
    axes.imshow(mask > 0, cmap="Greys", vmin=0, vmax=2.5, extent=(0, width, height, 0))
    for person, (points, visible) in enumerate(
        zip(labels["keypoints"].values, labels["visible"].values, strict=True)
    ):
        for stroke in STROKES if visible.any() else ():
            axes.plot(*points[stroke].T, color=f"C{person}", lw=1)
        axes.plot(*points[visible].T, ".", color=f"C{person}", ms=4)
    axes.set(
        title="Mask and skeleton",
        xlabel="x [pixel]",
        ylabel="y [pixel]",
        xlim=(0, width),
        ylim=(height, 0),
    )


def _draw_heatmap(axes: Axes, group: xr.DataTree, episode: int, time: float) -> None:
    heatmap = heatmaps(group, episode, times=np.array([time]))[0]
    mesh = axes.pcolormesh(heatmap["azimuth"], heatmap["elevation"], heatmap, cmap="inferno")
    axes.figure.colorbar(mesh, label="|I|", shrink=0.8)
    axes.invert_xaxis()
    axes.set(
        title="Heatmap", xlabel="azimuth, left positive [°]", ylabel="elevation [°]", aspect="equal"
    )


def _draw_doppler(axes: Axes, group: xr.Dataset, signal: np.ndarray, time: float) -> None:
    clock = group["time"].values
    rate_hz = 1 / clock[1]
    found = spectrogram(signal[:, :8], rate_hz, window_s=0.35)
    level = _decibels(found.power.T)
    start = clock[np.argmax(clock >= time - _SPAN_S / 2)]
    mesh = axes.pcolormesh(
        start + found.times, found.doppler_hz, level, vmin=level.max() - 45, vmax=level.max()
    )
    axes.figure.colorbar(mesh, label="power [dB]", shrink=0.8)
    axes.axvline(time, color="w", lw=0.7, ls=":")
    per_speed = 2 * float(group["carrier_hz"]) / SPEED_OF_LIGHT
    axes.set(
        title=f"Doppler, 2/λ = {per_speed:.1f} Hz per m/s",
        xlabel="time [s]",
        ylabel="Doppler, approaching positive [Hz]",
    )


def _draw_radio(panels: list[Axes], node: xr.DataTree, episode: int, time: float) -> None:
    group = node.to_dataset().isel(episode=episode)
    clock, valid = group["time"].values, group["valid"].values
    near = np.flatnonzero(np.abs(clock - time) <= _SPAN_S / 2)
    signal = group["z" if node.attrs["kind"] == "ars" else "h"][near].values.reshape(len(near), -1)
    if valid[near].sum() < 4:
        for axes in panels:
            axes.text(0.5, 0.5, "too few samples", ha="center", transform=axes.transAxes)
        return
    if node.attrs["kind"] == "ars":
        _draw_heatmap(panels[0], node, episode, time)
    else:
        panels[0].plot(
            clock[near], np.where(valid[near], _decibels(np.abs(signal[:, 0]) ** 2), np.nan)
        )
        panels[0].set(title="First channel", xlabel="time [s]", ylabel="|h| [dB]")
    _draw_doppler(
        panels[1], group, np.where(valid[near, None], signal, signal[valid[near]].mean(0)), time
    )


def show(
    dataset: str | os.PathLike[str] | xr.DataTree,
    out: str | os.PathLike[str],
    episode: int = 0,
    *,
    time: float | None = None,
    radio: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw one moment of a stored or simulated episode to a PNG file."""
    tree = dataset if isinstance(dataset, xr.DataTree) else open_dataset(dataset)
    if not 0 <= episode < (count := tree["episodes"].sizes["episode"]):
        raise InputError(f"episode: the dataset has episodes 0 to {count - 1}, got {episode}")
    kinds = {
        name: node.attrs["kind"]
        for name, node in sorted(tree.children.items())
        if "kind" in node.attrs
    }
    radio = radio or min(kinds, key=lambda name: kinds[name] != "ars")
    if radio not in kinds:
        raise InputError(f"radio: the dataset has {', '.join(kinds)}, got {radio}")
    labels = tree["labels"].to_dataset().isel(episode=episode)
    clock = labels["time"].values[labels["valid"].values]
    if time is not None and not 0 <= time <= clock[-1] + 0.1:
        raise InputError(f"time: the episode's labels run from 0 to {clock[-1]:g} s, got {time:g}")
    frame = len(clock) // 2 if time is None else int(np.abs(clock - time).argmin())

    figure = Figure(figsize=(17, 4.2), layout="constrained")
    scene, camera, *signals = figure.subplots(1, 4, width_ratios=[0.8, 1, 1, 1.25])
    _draw_scene(scene, tree, episode, labels, frame)
    _draw_labels(camera, labels.isel(time=frame))
    _draw_radio(signals, tree.children[radio], episode, clock[frame])
    title = (
        f"{tree.attrs['recipe_name']}, episode {episode}, {radio}, {clock[frame]:.1f} s (synthetic)"
    )
    figure.suptitle(title, parse_math=False)
    return figures.save(figure, Path(out), overwrite=overwrite)
