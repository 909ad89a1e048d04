"""Signal processing that serves real recordings as well as simulated ones."""
