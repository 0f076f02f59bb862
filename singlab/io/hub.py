"""A published model's files, from a folder or from the Hugging Face Hub."""

from pathlib import Path

from singlab.errors import InputError


def model_file(source: str, *names: str) -> Path:
    """The first of these files that the model has. One on the Hub is downloaded once."""
    if (folder := Path(source).expanduser()).is_dir():
        if found := next((folder / name for name in names if (folder / name).is_file()), None):
            return found
        raise InputError(f"speech_encoder: {folder} holds no {' or '.join(names)}")
    from huggingface_hub import hf_hub_download

    for name in names:
        try:
            return Path(hf_hub_download(source, name))
        except Exception as error:  # the client has no common class for its errors
            cause = type(error).__name__
    raise InputError(
        f"speech_encoder: {source} is no folder, and its {names[0]} could not be downloaded ({cause}). "
        "On a machine with no network, name a folder that holds the model."
    )
