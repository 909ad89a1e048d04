"""Checks of the physics against closed forms and published measurements."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ambiray import figures
from ambiray.scenes import InputError
from ambiray.validation import ars, blockage, consistency, echoes, reverberation, walls
from ambiray.validation.results import Check, Result

CHECKS: dict[str, Check] = {
    "free-space": walls.free_space,
    "two-ray": walls.two_ray,
    "slab": walls.through_slab,
    "sphere": echoes.sphere,
    "bistatic": echoes.bistatic,
    "doppler": echoes.doppler,
    "cross-section": echoes.cross_section,
    "plate": blockage.plate,
    "blockage": blockage.adult,
    "reciprocity": consistency.reciprocity,
    "invariance": consistency.invariance,
    "exact-sum": consistency.exact_sum,
    "clicks": consistency.clicks,
    "gradients": consistency.gradients,
    "delay-spread": reverberation.delay_spread,
    "stirring": reverberation.stirring,
    "heatmap": ars.heatmap,
}


def run_check(name: str, out: Path | None = None) -> list[Result]:
    figure = Figure(figsize=(11, 4), layout="constrained")
    results = list(CHECKS[name](figure))
    if out and figure.axes:
        figure.suptitle(f"{name} (simulated)")
        figures.save(figure, out / f"{name}.png", redraw=True)
    return results


def validate(
    names: Sequence[str] | str | None = None, out: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """Run the named checks, or all of them. With `out`, draw their plots into that folder."""
    chosen = [names] if isinstance(names, str) else list(names or CHECKS)
    if unknown := [name for name in chosen if name not in CHECKS]:
        raise InputError(f"there is no check {unknown[0]}. There are: {', '.join(CHECKS)}.")
    folder = None if out is None else Path(out)
    rows = [
        {"check": name, **result.row()} for name in chosen for result in run_check(name, folder)
    ]
    return {"passed": all(row["passed"] for row in rows), "results": rows}
