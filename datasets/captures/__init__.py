"""Real captures and their labels, imported into the simulator's own schema."""

from ambiray.datasets.captures.importing import IncompleteImport, import_captures

__all__ = ["IncompleteImport", "import_captures"]
