"""`python -m corewise`."""

import sys

from corewise.cli import main

sys.exit(main())
