"""`python -m ambiray`."""

from ambiray.cli import main

main()
