"""The zarr store. Whatever stops a writer, readers see only whole episodes.

Chunks are written beyond the arrays' visible shape, and no chunk spans episodes. Then each
array grows, and last the consolidated metadata, which readers go by, is replaced.
"""

import asyncio
import json
import math
import os
import warnings
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import xarray as xr
import zarr
from fsspec.implementations.local import LocalFileSystem
from numcodecs import Zstd
from zarr.core.sync import sync

from ambiray.scenes import InputError
from ambiray.simulator.receivers import Field, Recording

FORMAT_VERSION = 1
_CHUNK_BYTES = 4_000_000
_SAMPLE_BYTES = 1_000_000
_BLOCK_BYTES = 4096  # the least that a file takes on most disks
# The root's metadata while a store is being uploaded: a group in which readers find nothing.
PLACEHOLDER = json.dumps(
    {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": {"unfinished": "Ambiray"},
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": {}},
    }
).encode()

Groups = dict[str, Recording]
Location = Path | str  # a local folder, or a URL


def locate(path: str | os.PathLike[str]) -> Location:
    if "://" not in os.fspath(path):
        return Path(path).expanduser()
    try:
        files, inner = fsspec.url_to_fs(os.fspath(path))
    except (ImportError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    return Path(inner) if isinstance(files, LocalFileSystem) else os.fspath(path).rstrip("/")


def _arrays(groups: Groups) -> Iterator[np.ndarray]:
    return (np.asarray(f.values) for group in groups.values() for f in group.fields.values())


def array_bytes(groups: Groups) -> int:
    return sum(values.nbytes for values in _arrays(groups))


def disk_bytes(groups: Groups) -> int:
    """About what an episode takes in a store. A few stretches stand for a long array."""
    blocks = 0
    for values in _arrays(groups):
        if values.dtype == object:
            blocks += bool(values.any())
        elif values.any():  # chunks of zeros are not written
            rows = np.atleast_1d(values)
            parts = np.array_split(rows, min(math.ceil(rows.nbytes / _SAMPLE_BYTES), len(rows)))
            sample = parts[:: math.ceil(len(parts) / 8)]
            packed = sum(len(Zstd().encode(part.tobytes())) for part in sample)
            blocks += math.ceil(packed * len(rows) / sum(map(len, sample)) / _BLOCK_BYTES)
    return blocks * _BLOCK_BYTES


def field_attributes(field: Field) -> dict[str, Any]:
    names = {} if field.names is None else {"names": list(field.names)}
    return {"units": field.units, "long_name": field.description, **names}


def _create_array(group: zarr.Group, name: str, field: Field, *, per_episode: bool) -> zarr.Array:
    values = np.asarray(field.values)
    chunks = [max(size, 1) for size in values.shape]
    if field.dims[:1] == ("time",):
        chunks[0] = int(np.clip(_CHUNK_BYTES // max(values[0].nbytes, 1), 1, chunks[0]))
    return group.create_array(
        name,
        shape=(0,) * per_episode + values.shape,
        chunks=(1,) * per_episode + tuple(chunks),
        dtype=str if values.dtype == object else values.dtype,
        dimension_names=("episode",) * per_episode + field.dims,
        attributes=field_attributes(field),
        # One folder for each array, and not one for each chunk.
        chunk_key_encoding={"name": "default", "separator": "."},
    )


def _commit(path: Location) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(path)


def create(path: Path, attributes: dict[str, Any], example: Groups) -> None:
    """A store of no episodes, laid out like `example`."""
    root = zarr.create_group(path, attributes=attributes, zarr_format=3)
    for name, recording in example.items():
        group = root.create_group(name, attributes=recording.attributes)
        for key, field in recording.coordinates.items():
            _create_array(group, key, field, per_episode=False)[:] = field.values
        for key, field in recording.fields.items():
            _create_array(group, key, field, per_episode=True)
    _commit(path)


async def _together(steps: Iterator[Coroutine[Any, Any, Any]]) -> None:
    """Let every step end before any failure is raised, so that none outlives the lock."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


def append(path: Location, episodes: list[Groups]) -> None:
    """Add episodes after the last committed one. The caller holds the store's lock."""
    root = zarr.open_group(path, mode="r+", use_consolidated=True)
    first = _count(root)
    grown = []
    for name, recording in episodes[0].items():
        for key in recording.fields:
            array = root[f"{name}/{key}"]
            assert isinstance(array, zarr.Array)
            rows = [np.asarray(episode[name].fields[key].values) for episode in episodes]
            values = np.stack(rows) if len(rows) > 1 else rows[0][None]
            metadata = array.metadata.update_shape((first + len(episodes), *array.shape[1:]))
            grown.append((zarr.AsyncArray(metadata, array.store_path), values))
    sync(_together(array.setitem(slice(first, None), values) for array, values in grown))
    sync(_together(array.resize(array.shape, delete_outside_chunks=False) for array, _ in grown))
    _commit(path)


def _count(root: zarr.Group) -> int:
    variant = root["episodes/variant"]
    assert isinstance(variant, zarr.Array)
    return variant.shape[0]


def describe(path: str | os.PathLike[str]) -> tuple[dict[str, Any], int]:
    """A store's root attributes, and how many episodes it holds."""
    found = locate(path)
    files, inner = fsspec.url_to_fs(str(found)) if isinstance(found, str) else (None, found)
    if not (files.exists(inner) if files else inner.exists()):
        raise InputError(f"there is no dataset {path}")
    try:
        root = zarr.open_group(found, mode="r", use_consolidated=True)
        attributes = dict(root.attrs)
        version, count = attributes["format_version"], _count(root)
    except (OSError, ValueError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path} is not an Ambiray dataset") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this Ambiray reads version "
            f"{FORMAT_VERSION}. Upgrade Ambiray."
        )
    return attributes, count


def open_dataset(path: str | os.PathLike[str]) -> xr.DataTree:
    """Open a dataset lazily, from a folder or an fsspec URL, after checking its format version."""
    describe(path)
    return xr.open_datatree(locate(path), engine="zarr", consolidated=True)
