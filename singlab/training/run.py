"""The run folder: where it lies, that it belongs to these settings, and that one job writes it at a time."""

import json
import logging
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from singlab.errors import InputError, some
from singlab.io.files import digest, read_json, remove, remove_partials, write_json, write_text
from singlab.model_folder import CONFIG
from singlab.training import distributed
from singlab.training.settings import Settings

logger = logging.getLogger(__name__)

FORMAT_VERSION = 3  # a run begun before 3 knows none of `settings.LATER_KEYS`
RESULTS_ROOT = Path("results")
SETTINGS, RESULTS, CHECKPOINTS = "settings.json", "results.json", "checkpoints"
DEBUG_RESULTS = "debug_results.json"
TALLIES = "tallies.json"  # counts per test item, for the tables' intervals
CHECKPOINT_PREFIX = "CKPT+epoch-"
ADVICE = "Name another output_folder, or leave it unset to get one for each setting."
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


def checkpoint_folders(folder: Path) -> dict[int, Path]:
    """A run's checkpoints by epoch. Whatever else lies among them, such as a user's copy of one, is not the run's."""
    found = {}
    for path in (folder / CHECKPOINTS).glob(f"{CHECKPOINT_PREFIX}*"):
        number = path.name.removeprefix(CHECKPOINT_PREFIX)
        if number.isdecimal() and number == f"{int(number):04}" and (path / "CKPT.yaml").is_file():
            found[int(number)] = path
    return found


def trained_epochs(folder: Path) -> int:
    return max(checkpoint_folders(folder), default=0)


def saved_epochs(folder: Path) -> int:
    """The epochs behind a run's model, which outlives its checkpoints."""
    if not (config := folder / "model" / CONFIG).is_file():
        return 0
    try:
        return int(read_json(config)["provenance"]["epochs"])
    except (InputError, KeyError, TypeError, ValueError):
        return 0


def merit(name: str, score: float) -> float:
    """A validation score such that higher is better, by which an epoch and a sweep's row are chosen."""
    return -score if "loss" in name else score


def holds_work(folder: Path) -> bool:
    """False for a run that failed at once, which can be corrected in place."""
    return (folder / RESULTS).is_file() or (folder / "model").is_dir() or any(folder.glob(f"**/{CHECKPOINT_PREFIX}*"))


def _would_replace_a_model(folder: Path, epochs: int) -> bool:
    """Whether a run of so many epochs would lose what the folder has, rather than go on from it."""
    trained, saved = trained_epochs(folder), saved_epochs(folder)
    return max(trained, saved) > epochs or trained < saved < epochs


def read_record(folder: Path) -> dict[str, Any] | None:
    """A run folder's `settings.json` in the current format, or None if it has none."""
    if not (folder / SETTINGS).exists():
        return None
    record = read_json(folder / SETTINGS)
    if not isinstance(record, dict) or not {"identity", "format_version"} <= record.keys():
        raise InputError(f"{folder}: not a run folder, and a run would replace its {SETTINGS}. {ADVICE}")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a newer singlab. {ADVICE}")
    if record["format_version"] == 1:  # it recorded the commit at the end alone, and of the code only the model's
        results = read_json(folder / RESULTS) if (folder / RESULTS).is_file() else {}
        trainer = {"from_epoch": 1, "code": None, **{key: results.get(key) for key in ("commit", "versions")}}
        record |= {"first_version": 1, "trained_by": [trainer]}
    return record


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Settings
    identity: dict[str, Any]  # the settings, and hashes of the inputs, that the folder's contents follow from
    code: dict[str, str]  # a hash of each module that has a say in what is trained
    allow_changed_code: bool = False
    test_only: bool = False

    @classmethod
    def plan(
        cls, settings: Settings, inputs: Mapping[str, str], code: dict[str, str], shared_root: Path | None = None
    ) -> "Run":
        """Chooses the folder, and writes nothing.

        Under `shared_root` each epoch count has its own folder, so that no table extends another's run.
        """
        keys, identity = settings.keys, settings.identity() | dict(inputs)
        folder = keys.output_folder
        if folder is None or shared_root is not None:
            name = digest([identity | {"seed": None}, sorted(code.values())])[:10]
            folder = (shared_root or RESULTS_ROOT) / settings.path.stem / name / str(keys.seed)
            if shared_root is not None or _would_replace_a_model(folder, keys.number_of_epochs):
                folder = folder.with_name(f"{keys.seed}-epochs{keys.number_of_epochs}")
        if keys.debug:  # beside the real run, and never in its way
            folder = folder.parent / f"{folder.name}-debug"
        return cls(folder, settings, identity, code)

    def part(self, name: str, **keys: Any) -> "Run":
        """A further training within this run, in a folder below it and perhaps with other keys."""
        settings = replace(self.settings, keys=self.settings.keys.model_copy(update=keys))
        return replace(self, folder=self.folder / name, settings=settings, allow_changed_code=True)

    @property
    def results_file(self) -> Path:
        return self.folder / (DEBUG_RESULTS if self.settings.keys.debug else RESULTS)

    def clear_if_debug(self) -> None:
        """A debug run starts afresh, since the code or the settings have usually changed."""
        record = read_record(self.folder) if self.settings.keys.debug else None
        if record and record["identity"].get("debug"):
            remove(self.folder)

    def origin(self) -> dict[str, Any]:
        """The code that trained the weights, which need not be the code that tests them."""
        trainers = (read_record(self.folder) or {})["trained_by"]
        return {
            **{key: trainers[-1][key] for key in ("commit", "versions")},
            "trained_by": [
                {**trainer, "code": trainer["code"] and digest(sorted(trainer["code"].values()))}
                for trainer in trainers
            ],
            "tested_with": environment(),
        }

    @property
    def finished(self) -> bool:
        return self.results_file.is_file()

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for all processes, once sure that all in it comes from the same settings and code."""
        with ExitStack() as stack:
            distributed.on_main(lambda: stack.enter_context(self._held()))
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
            earlier = self._check()
            remove_partials(self.folder)
            if strays := sorted(
                set((self.folder / CHECKPOINTS).glob("[!.]*")) - {*checkpoint_folders(self.folder).values()}
            ):
                logger.warning("Not among this run's checkpoints, and ignored: %s", some(strays))
            data_folder = self.settings.keys.data_folder
            record = {
                "format_version": FORMAT_VERSION,
                "first_version": earlier["first_version"] if earlier else FORMAT_VERSION,
                "identity": self.identity,
                "data_folder": data_folder and str(data_folder.resolve()),
                "trained_by": self._trainers(earlier["trained_by"] if earlier else []),
            }
            write_json(self.folder / SETTINGS, record)
            write_text(self.folder / "hyperparams.yaml", self.settings.source)
            yield
        finally:
            lock.release()

    def _trainers(self, earlier: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Adds this code to the folder's record, if it is new there and has anything left to train."""
        if earlier and _same_code(earlier[-1]["code"], self.code):
            return earlier
        done = max(trained_epochs(self.folder), saved_epochs(self.folder))
        if earlier:
            commit = earlier[-1]["commit"] or "unknown"
            logger.warning("What %s holds was trained by other code than this (commit %s)", self.folder, commit)
            if self.test_only or (self.finished and done == self.settings.keys.number_of_epochs):
                return earlier
        return [*earlier, {"from_epoch": done + 1, "code": self.code, **environment()}]

    def _check(self) -> dict[str, Any] | None:
        """Refuses a folder whose work this run would lose or pass off as its own. Returns the record of that work."""
        if (stored := read_record(self.folder)) is None:
            if found := [name for name in OUTPUTS if (self.folder / name).exists()]:
                raise InputError(f"{self.folder}: not a run folder, and a run would replace its {found[0]}. {ADVICE}")
            return None
        if not holds_work(self.folder):
            return None
        old, new, keys = stored["identity"], self.identity, self.settings.keys
        compared = sorted((old.keys() - keys.unhashed - self.settings.dropped) | new.keys())
        if changed := [key for key in compared if old.get(key) != new.get(key)]:
            # Objects change with the plain keys that they refer to, and those are easier to read.
            simple = [key for key in changed if not isinstance(new.get(key), dict)] or changed
            changes = "; ".join(f"{k}: was {old.get(k, 'default')}, now {new.get(k, 'default')}" for k in simple)
            raise InputError(f"{self.folder}: holds a run with other settings ({changes}). {ADVICE}")
        if _would_replace_a_model(self.folder, keys.number_of_epochs):
            done = max(trained_epochs(self.folder), saved_epochs(self.folder))
            cause = "more than number_of_epochs" if done > keys.number_of_epochs else "but no checkpoint to go on from"
            raise InputError(f"{self.folder}: has {done} epochs already, {cause}. {ADVICE}")
        code = stored["trained_by"][-1]["code"]
        if code is not None and not (_same_code(code, self.code) or self.test_only or self.allow_changed_code):
            modules = some(name for name in sorted({*code, *self.code}) if code.get(name) != self.code.get(name))
            raise InputError(
                f"{self.folder}: was trained by other code ({modules} changed). {ADVICE} To keep its weights, pass "
                "--test_only, or --allow_changed_code to train on from them."
            )
        return stored


def _same_code(stored: Mapping[str, str] | None, code: Mapping[str, str]) -> bool:
    return stored is not None and sorted(stored.values()) == sorted(code.values())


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
