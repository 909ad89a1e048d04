"""From a person's settings to a body in motion."""

import math

import numpy as np
from jaxtyping import Float

from ambiray.scenes.clips import Playback
from ambiray.scenes.errors import InputError
from ambiray.scenes.gait import Gait, Spot, Track
from ambiray.scenes.geometry import about
from ambiray.scenes.human import Human, make_figure
from ambiray.scenes.recipe import Episode
from ambiray.scenes.schema import Clip, Person, Setup, Walk


def activities(person: Person) -> list[str]:
    """Every name that this person's activity can take."""
    motion = person.motion
    if isinstance(motion, Clip):
        return [motion.label or "clip", "hold"]
    return [motion.label or motion.action, "stand"]


def _position(
    person: Person, setup: Setup, rng: np.random.Generator, key: str
) -> np.ndarray | None:
    if person.zone is None:
        return None if person.position is None else np.array(person.position)
    if person.zone not in setup.zones:
        known = ", ".join(setup.zones) or "none"
        raise InputError(f"{key}.zone: there is no zone {person.zone}. The recipe has: {known}")
    return rng.uniform(*np.sort(setup.zones[person.zone], axis=0))


def make_human(episode: Episode, index: int, middle: Float[np.ndarray, "3"]) -> Human:
    """Someone without a position is put at `middle`."""
    setup, key = episode.setup, episode.people[index]
    person, motion = setup.people[index], setup.people[index].motion
    position = _position(person, setup, episode.stream(f"{key}.place"), key)
    heading = math.radians(person.heading_deg or 0.0)
    try:
        place = f"{key}.mass_kg"
        figure = make_figure(
            person.height, person.mass_kg, person.age, person.sex, setup.solver.body_mesh
        )
        place = f"{key}.motion"
        if isinstance(motion, Clip):
            playback = Playback(figure, motion)
            if position is None:
                route = playback.pose(np.linspace(0, setup.duration_s, 50)).pelvis
                route = route @ about(2, heading).T
                position = (middle - (route.min(0) + route.max(0)) / 2)[:2]
            playback.move(position, heading)
            return Human(figure, playback)
        if isinstance(motion, Walk):
            phase = episode.stream(f"{key}.gait").uniform()
            return Human(
                figure, Gait(figure, Track(motion.path, motion.speed), phase, motion.label)
            )
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    x, y = middle[:2] if position is None else position
    return Human(figure, Gait(figure, Spot(x, y, heading), label=motion.label), pace=0.0)
