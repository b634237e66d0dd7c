"""`python -m torchtfdata`."""

import sys

from torchtfdata._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
