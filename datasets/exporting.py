"""Datasets in other tools' formats."""

import os
import tempfile
from pathlib import Path

from ambiray.datasets.coco import write_coco
from ambiray.datasets.sigmf_files import write_sigmf
from ambiray.datasets.store import open_dataset
from ambiray.scenes import InputError

_WRITERS = {"coco": write_coco, "sigmf": write_sigmf}


def export(dataset: str | os.PathLike[str], format: str, out: str | os.PathLike[str]) -> Path:
    """Write labels as one COCO JSON file, or raw ARS samples as a folder of SigMF recordings."""
    if format not in _WRITERS:
        raise InputError(f"format: expected {' or '.join(_WRITERS)}, got {format}")
    path = Path(out)
    if path.exists() and not (path.is_dir() and format == "sigmf" and not any(path.iterdir())):
        raise InputError(f"{path} already exists. Choose another output.")
    with open_dataset(dataset) as tree:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # The output appears whole or not at all.
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
                _WRITERS[format](tree, Path(folder) / "draft")
                (Path(folder) / "draft").replace(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path
