"""Saving plots, without ever replacing a file that Ambiray did not draw."""

from pathlib import Path

from matplotlib.figure import Figure

from ambiray.scenes import InputError

_MARK = "Ambiray"


def _ours(path: Path) -> bool:
    with path.open("rb") as file:
        return f"Software\0{_MARK}".encode() in file.read(256)


def save(figure: Figure, path: Path, *, redraw: bool = False, overwrite: bool = False) -> Path:
    """`redraw` replaces an earlier plot of ours; `overwrite` replaces any file."""
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the picture must be a .png file")
    try:
        if path.exists() and not overwrite and not (redraw and _ours(path)):
            way_out = "Choose another output" + ("" if redraw else ", or pass --overwrite")
            raise InputError(f"{path} already exists. {way_out}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110, metadata={"Software": _MARK})
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path
