"""Many episodes of a recipe, written to a store."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ambiray.datasets import store, writing
from ambiray.datasets.episode import render, root_attributes
from ambiray.datasets.layout import layout_of
from ambiray.scenes import InputError, Recipe, RecipeSource, build_scene, load_recipe

MAX_EPISODES = 10_000_000
_CHECKED_FIRST = 16  # episodes whose scenes are built before anything is written


def _leaves(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict | list) and node:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(child, f"{path}.{key}" if path else str(key))
    else:
        yield path, node


def _input_digests(recipe: Recipe) -> dict[str, str]:
    digests = {}
    for path in sorted(recipe.files):
        with path.open("rb") as file:
            digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _settings(attributes: dict[str, Any]) -> dict[str, Any]:
    """All that decides what an episode holds."""
    inputs = {
        f"the file {k}": v[:12] for k, v in json.loads(attributes.get("inputs", "{}")).items()
    }
    recipe = dict(_leaves(json.loads(attributes.get("recipe", "{}"))))
    return recipe | inputs | {key: attributes.get(key) for key in ("seed", "ambiray_version")}


def _existing(out: Path, attributes: dict[str, Any], episodes: int, overwrite: bool) -> int:
    """How many episodes of an existing output can be kept."""
    theirs, count = writing.existing(out) or (attributes, 0)
    if overwrite:
        return 0
    old, new = _settings(theirs), _settings(attributes)
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    causes = [
        f"{key} was {old.get(key, 'unset')} and is now {new.get(key, 'unset')}"
        for key in changed[:5]
    ]
    if count > episodes:
        causes.append(f"it holds {count} episodes, more than the {episodes} asked for")
    if causes:
        raise InputError(
            f"{out} already exists: {'; '.join(causes)}. Choose another output, or pass "
            "--overwrite to replace it."
        )
    return count


def generate(
    recipe: RecipeSource,
    out: str | os.PathLike[str],
    episodes: int | None = None,
    seed: int = 0,
    *,
    set: dict[str, Any] | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write episodes of a recipe to a zarr store: by default, one for each variant.

    If `out` holds the same recipe and seed, the missing episodes are added. `progress` is
    called with the number of episodes done and the number wanted.
    """
    loaded = load_recipe(recipe, set)
    layout, total = layout_of(loaded), len(loaded.variants) if episodes is None else episodes
    if not isinstance(total, int | np.integer) or not 1 <= total <= MAX_EPISODES:
        raise InputError(
            f"episodes: expected a whole number from 1 to {MAX_EPISODES:,}, got {total!r}"
        )
    attributes = root_attributes(loaded, seed)
    for episode in (loaded.episode(seed, index) for index in range(min(total, _CHECKED_FIRST))):
        with loaded.blamed(episode.variant):
            build_scene(episode)
    attributes["inputs"] = json.dumps(_input_digests(loaded))

    def rendered(first: int) -> Iterator[store.Groups]:
        report = progress or (lambda done, wanted: None)
        report(first, total)
        for index in range(first, total):
            try:
                yield render(loaded, layout, seed, index)
            except InputError as error:
                raise InputError(f"{error} (in episode {index})") from None
            report(index + 1, total)

    with writing.claimed(out) as path:
        first = _existing(path, attributes, total, overwrite)
        fill = writing.replace if overwrite and path.exists() else writing.extend
        fill(path, attributes, rendered(first))
    return Path(out)
