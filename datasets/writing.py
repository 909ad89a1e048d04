"""Writing a store safely: under a lock, from a draft, in commits of whole episodes."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ambiray.datasets import store
from ambiray.scenes import InputError

_COMMIT_S = 5.0
_COMMIT_BYTES = 64_000_000


@contextlib.contextmanager
def claimed(out: str | os.PathLike[str]) -> Iterator[Path]:
    """The place of an output, which no other run can write meanwhile."""
    if "://" in str(out):
        raise InputError(f"{out}: the output must be a local folder")
    path = Path(out).expanduser().resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=0):
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()
            yield path
    except Timeout:
        raise InputError(f"another run is writing {path}") from None
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from None


def existing(path: Path) -> tuple[dict[str, Any], int] | None:
    """The attributes and length of the dataset at an output. Anything else there is refused."""
    try:
        return store.describe(path) if path.exists() else None
    except InputError as error:
        raise InputError(f"{error}, and it is left as it is. Choose another output.") from None


def _batches(episodes: Iterable[store.Groups]) -> Iterator[list[store.Groups]]:
    """Episodes to commit together. An input error still lets the finished ones through."""
    batch: list[store.Groups] = []
    size, started = 0, time.monotonic()
    try:
        for groups in episodes:
            batch.append(groups)
            size += sum(
                np.asarray(f.values).nbytes for g in groups.values() for f in g.fields.values()
            )
            if size > _COMMIT_BYTES or time.monotonic() - started > _COMMIT_S:
                yield batch
                batch, size, started = [], 0, time.monotonic()
    except InputError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def extend(path: Path, attributes: dict[str, Any], episodes: Iterable[store.Groups]) -> None:
    """Add episodes to a claimed store. A new one appears with its first episodes."""
    batches = _batches(episodes)
    if not path.exists():
        replace(path, attributes, next(batches, []))
    for batch in batches:
        store.append(path, batch)


def replace(path: Path, attributes: dict[str, Any], episodes: Iterable[store.Groups]) -> None:
    """Make a store that appears whole at a claimed place, or not at all."""
    draft, old = (path.with_name(f".{path.name}.{ending}") for ending in ("partial", "replaced"))
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for batch in _batches(episodes):
            if not draft.exists():
                store.create(draft, attributes, batch[0])
            store.append(draft, batch)
        if not draft.exists():
            raise InputError(f"there are no episodes to write to {path}")
        shutil.rmtree(old, ignore_errors=True)
        if path.exists():
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write(
    out: str | os.PathLike[str],
    attributes: dict[str, Any],
    episodes: Iterable[store.Groups],
    *,
    overwrite: bool = False,
) -> None:
    """Write a dataset that appears whole, or not at all. The first episode sets the layout.

    The output is checked before any episode is asked for. `overwrite` replaces only a dataset.
    """
    with claimed(out) as path:
        if existing(path) and not overwrite:
            raise InputError(
                f"{out} already exists. Choose another output, or pass --overwrite to replace it."
            )
        replace(path, {"format_version": store.FORMAT_VERSION, **attributes}, episodes)
