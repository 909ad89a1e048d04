"""Tables of numbers, as people save them."""

import csv
import re
from pathlib import Path

import numpy as np

from ambiray.scenes.files import read_text


def read_columns(
    path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, np.ndarray]:
    """The named columns. Titles, empty rows, other separators and decimal commas are fine.

    Raises ValueError, with a cause that reads on from the file's name.
    """
    lines = read_text(path).splitlines()
    for start, line in enumerate(lines):
        separator = next((mark for mark in ";\t,|" if mark in line), " ")
        cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
        names = [re.sub(r"\W+", "_", cell.strip().lower()).strip("_") for cell in cells]
        if set(required) <= set(names):
            header = start
            break
    else:
        raise ValueError(f"it needs a header row with {', '.join(required)}")
    wanted = [name for name in (*required, *optional) if name in names]
    if any(names.count(name) > 1 for name in wanted):
        raise ValueError("its header names a column twice")
    rows = []
    body = (line.strip(" ") for line in lines[header + 1 :])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    for number, cells in enumerate(reader, start=header + 2):
        if not "".join(cells).strip() or cells[0].startswith("#"):
            continue
        if number == header + 2 and not re.search(r"\d", "".join(cells)):  # a row of units
            continue
        try:
            if "".join(cells[len(names) :]).strip():
                raise IndexError
            texts = (cells[names.index(name)] for name in wanted)
            rows.append([float(text.replace(",", ".").replace("−", "-")) for text in texts])
            if not np.isfinite(rows[-1]).all():
                raise ValueError
        except (ValueError, IndexError):
            raise ValueError(f"line {number} does not hold one number for each column") from None
    if not rows:
        raise ValueError("it has no rows")
    return dict(zip(wanted, np.array(rows).T, strict=True))
