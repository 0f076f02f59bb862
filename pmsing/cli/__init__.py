"""The `pmsing` command."""

from pmsing.cli.commands import main

__all__ = ["main"]
