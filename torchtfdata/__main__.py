"""`python -m torchtfdata`."""

import sys

from torchtfdata.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
