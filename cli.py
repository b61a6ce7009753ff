"""Runs the commands from a checkout: `python cli.py simulate`.

This file uses no recent syntax, so that an old Python also gets a one-line error.
"""

import os
import shlex
import sys

REQUIRED_PYTHON = (3, 14)


def exit_with_error(message):
    print("error: " + message, file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    if sys.version_info < REQUIRED_PYTHON:
        exit_with_error("myhdl-accel needs Python 3.14 or later, not " + sys.version.split()[0])
    try:
        from myhdl_accel.cli.main import main

        sys.exit(main())
    except ModuleNotFoundError as error:
        checkout = os.path.dirname(os.path.abspath(__file__))
        command = shlex.join([sys.executable, "-m", "pip", "install", checkout])
        exit_with_error(f"the package {error.name} is not installed; run: {command}")
