"""`python -m myhdl_accel`."""

import sys

from myhdl_accel.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
