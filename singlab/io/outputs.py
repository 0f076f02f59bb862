"""The audio files that a command is given, and where each one's result goes."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from singlab.errors import InputError, Problems
from singlab.io.audio import find_audio
from singlab.io.files import name_key, write_text
from singlab.parallel import Result


def gather_audio(arguments: Sequence[Path]) -> dict[Path, str]:
    """Each file, and the relative name, less a suffix, of its result. No two names are alike in any case."""
    found: dict[Path, tuple[Path, Path]] = {}
    for argument in arguments:
        is_folder = os.path.isdir(argument)  # noqa: PTH112 (pathlib's raises for a name that is too long)
        files = find_audio(argument) if is_folder else [argument]
        if not files:
            raise InputError(f"{argument}: holds no audio files")
        for path in files:
            name = path.relative_to(argument) if is_folder else Path(path.name)
            found.setdefault(Path(os.path.abspath(path)), (path, name))  # noqa: PTH100 (links keep their names)
    names = [name for _, name in found.values()]
    if len({name_key(name.as_posix()) for name in names}) < len(names):
        root = os.path.commonpath([path.parent for path in found])
        names = [path.relative_to(root) for path in found]
    stems = Counter(name_key(name.with_suffix("").as_posix()) for name in names)
    result, taken = {}, set()
    for (path, _), name in zip(found.values(), names, strict=True):
        stem = name.with_suffix("").as_posix()
        chosen = stem if stems[name_key(stem)] == 1 else name.as_posix()  # song.wav beside song.flac
        while name_key(chosen) in taken:
            chosen += "_"
        taken.add(name_key(chosen))
        result[path] = chosen
    return result


def folder_name(path: Path) -> str:
    """Of the folder that holds a file, which often names the singer."""
    return Path(os.path.abspath(path)).parent.name  # noqa: PTH100 (links keep their names)


def write_result(path: Path, text: str, overwrite: bool) -> None:
    """Never replaces other content unasked: the file may hold someone's corrections."""
    if path.exists() and not overwrite and path.read_bytes() != text.encode():
        raise InputError(f"{path}: exists already and is left as it is; pass --overwrite to replace it")
    write_text(path, text)


def good_results(
    files: Collection[Path], results: Iterable[Result | InputError], problems: Problems
) -> Iterator[tuple[Path, Result]]:
    """Pairs files with their results under a progress bar. A bad file goes to `problems`, and stops nothing."""
    for path, result in tqdm(zip(files, results, strict=True), total=len(files), leave=False, disable=None, delay=1):
        if isinstance(result, InputError):
            problems.add(str(result))
        else:
            yield path, result
