"""From a scene to its channel. docs/physics.md gives the model."""

from ambiray.simulator.propagation.band import Band
from ambiray.simulator.propagation.link import Parameters, nominal
from ambiray.simulator.propagation.solver import Channel, channel

__all__ = ["Band", "Channel", "Parameters", "channel", "nominal"]
