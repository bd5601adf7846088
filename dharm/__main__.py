"""`python -m dharm`"""

import sys

from dharm.cli import program

sys.exit(program())
