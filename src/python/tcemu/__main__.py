"""python -m tcemu."""

from ._command import main

main()
