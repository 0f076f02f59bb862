"""SpeechBrain checkpoints that a kill at any moment cannot damage."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path

from speechbrain.utils.checkpoints import Checkpoint, Checkpointer

from singlab.errors import InputError
from singlab.io.files import atomic, remove
from singlab.training.run import CHECKPOINT_PREFIX, checkpoint_folders


class AtomicCheckpointer(Checkpointer):
    """Keeps the latest epoch and the best. Both go by the epoch's number, never by the clock."""

    def save_epoch(self, epoch: int, best_epoch: int, meta: Mapping[str, float]) -> None:
        with atomic(self._path(epoch), durable=True) as partial:
            try:
                self.save_checkpoint({"epoch": epoch, **{k: float(v) for k, v in meta.items()}}, name=partial.name)
            except RuntimeError as error:  # as torch reports a write that failed
                if not re.search("write failed|unexpected pos|iostream|open file failed|cannot be opened", str(error)):
                    raise
                raise InputError(f"{self._path(epoch)}: could not be written; is the disk full?") from None
        self.prune(epoch, best_epoch)

    def prune(self, epoch: int, best_epoch: int) -> None:
        for number, path in checkpoint_folders(self.checkpoints_dir.parent).items():
            if number not in (epoch, best_epoch):
                remove(path)

    def load_epoch(self, epoch: int, only: str | None = None) -> None:
        """Restores everything, or `only` one recoverable."""
        path = self._path(epoch)
        recoverables = self.recoverables if only is None else {only: self.recoverables[only]}
        loader = Checkpointer(self.checkpoints_dir, custom_load_hooks=self.custom_load_hooks)
        files = {file.stem: file for file in path.glob("*.ckpt")}
        for name, recoverable in recoverables.items():
            # A run may move between a GPU that needs a gradient scaler and a device that does not.
            if name in files or not self.optional_recoverables.get(name):
                loader.add_recoverable(name, recoverable)
        try:
            loader.load_checkpoint(Checkpoint(path, {"end-of-epoch": True}, files))
        except (RuntimeError, OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{path}: missing, damaged or from another model ({cause})") from None

    def _path(self, epoch: int) -> Path:
        return self.checkpoints_dir / f"{CHECKPOINT_PREFIX}{epoch:04}"

    def _custom_checkpoint_dirpath(self, name: str) -> Path:
        return self.checkpoints_dir / name
