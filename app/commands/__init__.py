"""The commands. Each is a thin call of the Python function of the same name."""
