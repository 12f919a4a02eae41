"""The `srnet` command: argument parsing and printing only."""

from keras_srnet.cli.main import main

__all__ = ["main"]
