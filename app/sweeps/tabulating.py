"""Means with confidence intervals, and changes from the first point, paired by episode."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

CONFIDENCE = 0.95

Row = dict[str, Any]


def interval(values: Iterable[float]) -> tuple[float, float]:
    """The mean, and half the width of Student's interval about it. NaNs are left out."""
    known = np.array([value for value in values if not math.isnan(value)])
    if len(known) < 2:
        return float(known[0]) if len(known) else math.nan, math.nan
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(known) - 1)
    return float(known.mean()), float(quantile * stats.sem(known))


def summary(rows: list[Row], firsts: list[Row], figures: Iterable[str]) -> Row:
    """Of one radio's episodes at one point, against the same episodes at the first."""
    columns: Row = {}
    for figure in figures:
        ours, theirs = (
            {r["episode"]: r[figure] for r in each if figure in r} for each in (rows, firsts)
        )
        changes = [value - theirs[episode] for episode, value in ours.items() if episode in theirs]
        columns[figure], columns[f"{figure}_ci"] = interval(ours.values())
        columns[f"{figure}_change"], columns[f"{figure}_change_ci"] = interval(changes)
        columns[f"{figure}_episodes"] = len(ours)
    return {key: None if math.isnan(value) else value for key, value in columns.items()}


def _cell(value: Any) -> Any:
    """Spreadsheets would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value[:1] in tuple("=+-@") else value


def write_table(rows: list[Row], path: Path) -> None:
    cells = [{key: _cell(value) for key, value in row.items()} for row in rows]
    pd.DataFrame(cells).to_csv(path, index=False)
