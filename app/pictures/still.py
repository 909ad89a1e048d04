"""An episode drawn by Matplotlib: one moment, or several as a GIF."""

import io

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ambiray.pictures.panels import Panel
from ambiray.pictures.subject import Subject, broken, seen_keypoints, strokes

_PER_ROW = 4


def _draw_scene(axes: Axes, subject: Subject, frame: int) -> None:
    axes.plot(*broken(subject.edges)[:2], color="0.45", lw=1)
    zones = subject.drawn.setup.zones if subject.drawn else {}
    for name, (a, b) in zones.items():
        axes.fill([a[0], b[0], b[0], a[0]], [a[1], a[1], b[1], b[1]], fc="0.93", ec="w")
        if len(zones) <= 12:
            axes.text(
                (a[0] + b[0]) / 2, max(a[1], b[1]), name, ha="center", size=7, parse_math=False
            )
    for person, joints in enumerate(
        subject.labels["joints"].values[frame] if "joints" in subject.labels else ()
    ):
        axes.plot(*subject.routes[person].T, color=f"C{person}", lw=1, alpha=0.6)
        axes.plot(*strokes(joints[None])[:2], color=f"C{person}", lw=2)
    names: dict[tuple[float, ...], list[str]] = {}
    for name, place, ahead in subject.antennas():
        axes.plot(*place[:2], "^" if name.endswith("tx") else "v", color="k")
        axes.plot(*np.column_stack([place, place + 0.4 * ahead])[:2], "k", lw=1)
        names.setdefault(tuple(place[:2].round()), []).append(name)
        if len(here := names[tuple(place[:2].round())]) <= 3:
            axes.annotate(
                name, tuple(place[:2]), (7, 9 * len(here) - 14), textcoords="offset points", size=7
            )
    axes.set(title="Scene from above", xlabel="x [m]", ylabel="y [m]")
    axes.set_aspect("equal", "datalim")


def _draw_view(axes: Axes, title: str, labels: xr.Dataset, frame: int) -> None:
    height, width = (mask := labels["mask"].values[frame]).shape
    axes.imshow(mask > 0, cmap="Greys", vmin=0, vmax=2.5, extent=(0, width, height, 0))
    for person, points in enumerate(seen_keypoints(labels, frame)):
        axes.plot(*strokes(points[None]), ".-", color=f"C{person}", lw=1, ms=3)
    axes.set(title=title, xlabel="x [pixel]", ylabel="y [pixel]", xlim=(0, width), ylim=(height, 0))


def _draw_panel(axes: Axes, panel: Panel, frame: int, time: float) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if len(panel.y) == 1:
        axes.plot(panel.x, panel.at(frame)[0])
        axes.set(ylabel=panel.units)
    else:
        low, high = panel.limits
        mesh = axes.pcolormesh(panel.x, panel.y, panel.at(frame), vmin=low, vmax=high)
        axes.figure.colorbar(mesh, label=panel.units, shrink=0.8)
    if panel.over_time:
        axes.axvline(time, color="C3", lw=1)
    elif panel.x[0] > panel.x[-1]:
        axes.invert_xaxis()


def draw(subject: Subject, frame: int) -> Figure:
    views, has_scene = subject.views(), bool(subject.antennas())
    count = max(has_scene + len(views) + len(subject.panels), 1)
    rows = -(-count // _PER_ROW)
    columns = -(-count // rows)
    figure = Figure(figsize=(max(4.2 * columns, 7), 3.7 * rows + 0.5), layout="constrained")
    places = (figure.add_subplot(rows, columns, index + 1) for index in range(count))
    if has_scene:
        _draw_scene(next(places), subject, frame)
    for title, labels in views.items():
        _draw_view(next(places), title, labels, frame)
    for panel in subject.panels:
        _draw_panel(next(places), panel, frame, subject.times[frame])
    figure.suptitle(f"{subject.title}\n{subject.heading(frame)[:160]}", parse_math=False)
    return figure


def animation(subject: Subject) -> bytes:
    """In real time. Every frame keeps the first one's layout and colours."""
    images, first = [], None
    for frame in range(len(subject.times)):
        figure = draw(subject, frame)
        figure.set_dpi(64)
        if first:
            figure.set_layout_engine("none")
            for axes, model in zip(figure.axes, first.axes, strict=True):
                axes.set_axes_locator(None)  # type: ignore[arg-type]
                axes.set_position(model.get_position(original=True))
        canvas, first = FigureCanvasAgg(figure), first or figure
        canvas.draw()
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    palette = images[len(images) // 2].quantize(255)
    images = [image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images]
    step_ms = 1e3 * np.diff(subject.times).mean() if len(images) > 1 else 1e3
    images[0].save(
        file := io.BytesIO(),
        "GIF",
        save_all=True,
        append_images=images[1:],
        duration=step_ms,
        loop=0,
    )
    return file.getvalue()
