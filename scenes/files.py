"""Reading users' files."""

import functools
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ambiray.scenes.errors import InputError

MAX_ARRAY_BYTES = 500_000_000
T = TypeVar("T")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_arrays(
    path: Path, required: tuple[str, ...], optional: tuple[str, ...]
) -> dict[str, np.ndarray]:
    """Numbers from a .npz file. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                raise ValueError(f"it holds more than {MAX_ARRAY_BYTES // 10**6} MB")
        with np.load(path, allow_pickle=False) as file:
            if missing := [key for key in required if key not in file]:
                raise ValueError(f"it lacks {' and '.join(missing)}; it has {', '.join(file)}")
            arrays = {key: file[key].astype(float) for key in (*required, *optional) if key in file}
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} is not a usable .npz file: {error}") from None
    if bad := [key for key, array in arrays.items() if not np.isfinite(array).all()]:
        raise InputError(f"{path.name}: {bad[0]} holds NaN or infinity")
    return arrays


def until_changed(read: Callable[..., T]) -> Callable[..., T]:
    """Remember a reader's result for as long as its file stays the same."""

    @functools.lru_cache(maxsize=32)
    def cached(path: Path, _version: tuple[int, int], /, *args: Any) -> T:
        return read(path, *args)

    @functools.wraps(read)
    def reader(path: Path, /, *args: Any) -> T:
        status = path.stat()
        return cached(path, (status.st_mtime_ns, status.st_size), *args)

    return reader
