"""The run folder: where it lies, that it belongs to these settings, and that one job writes it at a time."""

import json
import logging
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from singlab.errors import InputError
from singlab.files import digest, read_json, remove_partials, write_json, write_text
from singlab.training import team
from singlab.training.settings import Settings

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS_ROOT = Path("results")
SETTINGS, RESULTS, CHECKPOINTS = "settings.json", "results.json", "checkpoints"
TALLIES = "tallies.json"  # counts per test item, for the tables' intervals
CHECKPOINT_PREFIX = "CKPT+epoch-"
# What a run replaces without asking, and so must not find in a folder that is not yet a run's.
OUTPUTS = (
    RESULTS,
    CHECKPOINTS,
    "model",
    "predictions",
    "predictions.csv",
    "references",
    "tensorboard",
    "splits.csv",
    "hyperparams.yaml",
)


def trained_epochs(folder: Path) -> int:
    names = [path.name for path in (folder / CHECKPOINTS).glob(f"{CHECKPOINT_PREFIX}*")]
    return max((int(name.removeprefix(CHECKPOINT_PREFIX)) for name in names), default=0)


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Settings
    identity: dict[str, Any]  # the settings, and hashes of the inputs, that the folder's contents follow from
    source: str  # a hash of the model's code

    @classmethod
    def plan(cls, settings: Settings, inputs: Mapping[str, str], source: str, shared_root: Path | None = None) -> "Run":
        """Chooses the folder, and writes nothing.

        Under `shared_root` each epoch count has its own folder, so that no table extends another's run.
        """
        keys, identity = settings.keys, settings.identity() | dict(inputs)
        folder = keys.output_folder
        if folder is None or shared_root is not None:
            name = digest([identity | {"seed": None}, source])[:10]
            folder = (shared_root or RESULTS_ROOT) / settings.path.stem / name / str(keys.seed)
            if shared_root is not None or trained_epochs(folder) > keys.number_of_epochs:
                folder = folder.with_name(f"{keys.seed}-epochs{keys.number_of_epochs}")
        return cls(folder, settings, identity, source)

    @property
    def finished(self) -> bool:
        return (self.folder / RESULTS).is_file()

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for the team, once sure that all in it comes from the same settings."""
        with ExitStack() as stack:
            team.by_leader(lambda: stack.enter_context(self._held()))
            yield

    @contextmanager
    def _held(self) -> Iterator[None]:
        self._check()
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            logger.info("Waiting for another job that is using %s", self.folder)
            lock.acquire()
        try:
            self._check()
            for folder in (self.folder, self.folder / CHECKPOINTS):
                remove_partials(folder)
            data_folder = self.settings.keys.data_folder
            record = {
                "format_version": FORMAT_VERSION,
                "identity": self.identity,
                "model_source": self.source,
                "data_folder": data_folder and str(data_folder.resolve()),
            }
            write_json(self.folder / SETTINGS, record)
            write_text(self.folder / "hyperparams.yaml", self.settings.source)
            yield
        finally:
            lock.release()

    def _check(self) -> None:
        advice = "Name another output_folder, or leave it unset to get one for each setting."
        if not (self.folder / SETTINGS).exists():
            if found := [name for name in OUTPUTS if (self.folder / name).exists()]:
                raise InputError(f"{self.folder}: not a run folder, and a run would replace its {found[0]}. {advice}")
            return
        stored = read_json(self.folder / SETTINGS)
        if not isinstance(stored, dict) or "identity" not in stored:
            raise InputError(f"{self.folder}: not a run folder, and a run would replace its {SETTINGS}. {advice}")
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.folder}: written by a newer singlab. {advice}")
        if not (trained_epochs(self.folder) or self.finished):
            return  # it holds no work, so a run that failed at once can be corrected in place
        old, new = stored["identity"], self.identity
        if changed := [key for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)]:
            # Objects change with the plain keys that they refer to, and those are easier to read.
            simple = [key for key in changed if not isinstance(new.get(key), dict)] or changed
            changes = "; ".join(f"{k}: was {old.get(k, 'default')}, now {new.get(k, 'default')}" for k in simple)
            raise InputError(f"{self.folder}: holds a run with other settings ({changes}). {advice}")
        if (done := trained_epochs(self.folder)) > self.settings.keys.number_of_epochs:
            raise InputError(f"{self.folder}: has {done} epochs already, more than number_of_epochs. {advice}")
        if stored["model_source"] != self.source:
            logger.warning("The model's code has changed since %s was last run", self.folder)


def environment() -> dict[str, Any]:
    """Library versions, and singlab's commit if it is a checkout or was installed from git."""
    names = ("singlab", "torch", "speechbrain", "hyperpyyaml", "numpy", "scipy", "av")
    origin = json.loads(metadata.distribution("singlab").read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    if ((root := Path(__file__).parents[2]) / ".git").exists():
        try:
            command = [
                "git",
                "-C",
                str(root),
                "describe",
                "--always",
                "--dirty",
                "--abbrev=40",
                "--exclude=*",
            ]
            commit = subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
        except OSError:  # git is not installed
            commit = None
    return {"versions": {name: metadata.version(name) for name in names}, "commit": commit}
