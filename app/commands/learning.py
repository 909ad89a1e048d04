"""Commands that train and use models."""

COMMANDS: dict = {}
