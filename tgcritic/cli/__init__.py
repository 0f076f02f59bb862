"""The `tgcritic` command."""

from tgcritic.cli.commands import main

__all__ = ["main"]
