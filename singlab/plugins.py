"""A user's own Python file, as `--import` names it."""

import importlib.util
import sys
from pathlib import Path

from singlab.errors import InputError


def import_file(path: Path) -> None:
    """Runs a user's Python file, which YAML can then name by its stem, as in `!new:my_model.MyNet`."""
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"{path}: no such Python file")
    if (loaded := sys.modules.get(path.stem)) is not None:
        if Path(getattr(loaded, "__file__", None) or "").resolve() != path.resolve():
            raise InputError(f"{path}: a module named '{path.stem}' exists already; rename the file")
        return
    spec = importlib.util.spec_from_file_location(path.stem, path.resolve())
    assert spec is not None and spec.loader is not None
    sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[path.stem])
