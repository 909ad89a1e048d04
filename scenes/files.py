"""Reading users' files."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ambiray.scenes.errors import InputError

T = TypeVar("T")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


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
