"""Tables, as people save them."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ambiray.scenes.files import read_text

Row = tuple[int, list[str]]  # a line's number, and its cells
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # and not a spreadsheet's error
_HEADER_LINES = 1000  # a header lies within this many lines of the top


class Table(NamedTuple):
    names: list[str]
    rows: list[Row]

    def column(self, name: str) -> list[str]:
        if self.names.count(name) > 1:
            raise ValueError(f"its header names the column {name} twice")
        at = self.names.index(name)
        return [cells[at] if at < len(cells) else "" for _, cells in self.rows]

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line, and its cells that are not empty by their column's name."""
        names = [name for name in self.names if name]
        for (line, cells), *texts in zip(self.rows, *map(self.column, names), strict=True):
            if any(cells[len(self.names) :]):
                raise ValueError(f"line {line} has more cells than the header")
            yield line, {name: text for name, text in zip(names, texts, strict=True) if text}


def column_name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.strip().lower()).strip("_")


def number(text: str) -> float:
    """A finite number, with a decimal point or comma."""
    value = float(text.replace(",", ".").replace("−", "-"))
    if not np.isfinite(value):
        raise ValueError(f"{text} is not finite")
    return value


def separator_of(line: str, otherwise: str = " ") -> str:
    return next((mark for mark in ";\t,|" if mark in line), otherwise)


def _tidy(cell: str) -> str:
    """Names that look alike must match, however their spaces and accents were typed."""
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ").strip()


def split_rows(lines: list[str], separator: str, first: int = 0) -> list[Row]:
    """The rows from a line on, without empty ones and comments."""
    body = (line.strip(" ") for line in lines[first:])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(first + reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {first + reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells) and not _COMMENT.match(cells[0])]


def find_table(
    lines: list[str],
    is_header: Callable[[list[str]], bool],
    name: Callable[[str], str] = column_name,
) -> Table | None:
    """The rows under the first line that is a header. `name` tidies a header's cell."""
    for start, line in enumerate(lines[:_HEADER_LINES]):
        separator = separator_of(line)
        for _, cells in split_rows([line.lstrip("# ")], separator):
            if is_header(names := [name(cell) for cell in cells]):
                # A table of one column has no separator, and its cells may hold spaces.
                return Table(names, split_rows(lines, separator if names[1:] else "\t", start + 1))
    return None


def read_columns(
    path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, np.ndarray]:
    """The named columns. Titles, empty rows, other separators and decimal commas are fine.

    Raises ValueError, with a cause that reads on from the file's name.
    """
    table = find_table(read_text(path).splitlines(), lambda names: set(required) <= set(names))
    if table is None:
        raise ValueError(f"it needs a header row with {', '.join(required)}")
    if table.rows and not re.search(r"\d", "".join(table.rows[0][1])):  # a row of units
        del table.rows[0]
    wanted = [name for name in (*required, *optional) if name in table.names]
    rows = []
    for (line, cells), *texts in zip(table.rows, *map(table.column, wanted), strict=True):
        try:
            if any(cells[len(table.names) :]):
                raise ValueError
            rows.append([number(text) for text in texts])
        except ValueError:
            raise ValueError(f"line {line} does not hold one number for each column") from None
    if not rows:
        raise ValueError("it has no rows")
    return dict(zip(wanted, np.array(rows).T, strict=True))
