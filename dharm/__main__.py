"""`python -m dharm`"""

import sys

from dharm.cli import main

sys.exit(main())
