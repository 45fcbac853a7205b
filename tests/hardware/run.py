#!/usr/bin/env python3
"""The `run` of the GPU bundle; docs/internals/testing.md explains it."""

import sys

from runner.main import main

if __name__ == "__main__":
    sys.exit(main())
