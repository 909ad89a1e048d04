"""The receiver of each kind of radio."""

from collections.abc import Callable
from typing import Any

from ambiray.simulator.receivers import beacon, beam_training, self_mixer, sounder
from ambiray.simulator.receivers.recording import Job, Recording

RECEIVERS: dict[str, Callable[[Any, Job], Recording]] = {
    "ars": self_mixer.receive,
    "beacon": beacon.receive,
    "beam_training": beam_training.receive,
    "sounder": sounder.receive,
}
