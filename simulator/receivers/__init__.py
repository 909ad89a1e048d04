"""From a scene to what each radio records. `kinds` holds the receivers, and loads JAX."""

from ambiray.simulator.receivers.recording import XYZ, Field, Job, Recording, clock, placement

__all__ = ["XYZ", "Field", "Job", "Recording", "clock", "placement"]
