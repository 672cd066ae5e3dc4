"""Lets `python -m dstheory_transfer` stand in for the command."""

import sys

from dstheory_transfer.cli import main

if __name__ == "__main__":
    sys.exit(main())
