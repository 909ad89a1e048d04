"""From a scene to signals: propagation, waveforms, receivers and signal processing."""
