"""A published model's files, from a folder or from the Hugging Face Hub."""

from collections.abc import Callable
from pathlib import Path

from singlab.errors import InputError

SCHEME = "hf:"  # as a `Path` keeps hf://
CAUSES = {
    "GatedRepoError": "you have not been granted access; accept its terms on the Hub, and run `hf auth login`",
    "RepositoryNotFoundError": "no such repository; for a private one, run `hf auth login`",
    "RevisionNotFoundError": "no such branch, tag or commit",
    "HFValidationError": "not a valid repository name",
    "LocalEntryNotFoundError": "the Hub cannot be reached, and this is not in its cache",
}


def on_the_hub(source: Path) -> bool:
    return source.parts[:1] == (SCHEME,)


def as_written(source: Path) -> str:
    return f"{SCHEME}//{'/'.join(source.parts[1:])}" if on_the_hub(source) else str(source)


def _download(repository: str, name: str, revision: str | None = None) -> Path | None:
    """The file in the Hub's cache, or None if the repository has no such file."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import EntryNotFoundError, LocalEntryNotFoundError

    try:
        return Path(hf_hub_download(repository, name, revision=revision, library_name="singlab"))
    except Exception as error:  # the client has no common class for its errors
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            return None
        kind = type(error).__name__
        raise InputError(CAUSES.get(kind, f"{name} could not be downloaded ({kind})")) from None


def hub_folder(source: Path, first: str, second: str, check: Callable[[Path], None]) -> Path:
    """The cached folder with two files of hf://user/repo[@revision][/folder], which come from the same commit.

    The second is fetched only once `check` has passed the first.
    """
    try:
        if len(source.parts) < 3 or ".." in source.parts:
            raise InputError("expected hf://user/repo, with perhaps @revision and /folder after it")
        _, user, name, *folders = source.parts
        name, _, revision = name.partition("@")
        if config := _download(f"{user}/{name}", "/".join([*folders, first]), revision or None):
            check(config)
            commit = config.parents[len(folders)].name  # the cache has a snapshot folder for each
            if _download(f"{user}/{name}", "/".join([*folders, second]), commit):
                return config.parent
        raise InputError(f"not a model folder, which holds {first} and {second}")
    except InputError as error:
        raise InputError(f"{as_written(source)}: {error}") from None


def model_file(source: str, *names: str) -> Path:
    """The first of these files that the model has. One on the Hub is downloaded once."""
    if (folder := Path(source).expanduser()).is_dir():
        if found := next((folder / name for name in names if (folder / name).is_file()), None):
            return found
        raise InputError(f"speech_encoder: {folder} holds no {' or '.join(names)}")
    try:
        if found := next(filter(None, (_download(source, name) for name in names)), None):
            return found
        raise InputError(f"it has no {names[0]}")
    except InputError as error:
        raise InputError(
            f"speech_encoder: {source} is no folder, and could not be downloaded: {error}. "
            "On a machine with no network, name a folder that holds the model."
        ) from None
