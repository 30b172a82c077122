"""`python -m corewise`."""

import sys

from corewise.start import main

sys.exit(main())
