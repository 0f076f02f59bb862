"""A table's jobs, one per row and seed, and the runs that each one needs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from singlab.errors import InputError, suggestion
from singlab.tables.spec import Row, TableSpec
from singlab.training.recipe import Recipe
from singlab.training.run import Run
from singlab.training.settings import Settings, load_settings
from singlab.training.yaml_tree import find_yaml, plain


@dataclass(frozen=True)
class Job:
    row: Row
    seed: int

    def __str__(self) -> str:
        return f"{self.row.name}, seed {self.seed}"


@dataclass
class Table:
    path: Path
    spec: TableSpec
    runs_folder: Path  # shared by all tables, which is how they reuse each other's runs
    quick: bool = False
    _bases: dict[str, Settings] = field(default_factory=dict)
    _trained: dict[tuple[str, int], Run] = field(default_factory=dict)

    @property
    def jobs(self) -> list[Job]:
        """Parents first, so that a job seldom waits for another."""
        rows = sorted(self.spec.run, key=lambda row: len(self.spec.ancestors(row))) if self.spec.trains else []
        return [Job(row, seed) for row in rows for seed in self.spec.seeds]

    def check(self) -> None:
        """Finds a misspelt key in any row before hours are spent on the others."""
        accepted: set[str] = set()
        for row in self.spec.rows:
            try:
                (settings := self.settings(Job(row, self.spec.seeds[-1]))).build()
                accepted |= self._base(row).accepted | settings.accepted
                if row.family and settings.recipe.Brain is None:
                    raise InputError("a sweep chooses on validation scores, and this recipe has none")
            except InputError as error:
                raise InputError(f"{self.path}: row '{row.name}': {error}") from None
        if unknown := set(self.spec.overrides) - accepted:
            raise InputError(f"{self.path}: no row has the key '{min(unknown)}'{suggestion(min(unknown), accepted)}")

    def _base(self, row: Row) -> Settings:
        """The row's YAML, with the row's own Brain if it names one, whose keys are then known."""
        brain = row.overrides.get("brain", self.spec.overrides.get("brain"))
        if (key := repr([row.base, plain(brain)])) not in self._bases:
            path, own = find_yaml(row.base, self.path.parent), {} if brain is None else {"brain": brain}
            self._bases[key] = load_settings(path, own, self.quick)
        return self._bases[key]

    def settings(self, job: Job, pretrained: Path | None = None, for_training: bool = False) -> Settings:
        """`for_training` leaves out the overrides that matter only when a model is tested."""
        base = self._base(job.row)
        overrides: dict[str, Any] = {k: v for k, v in self.spec.overrides.items() if k in base.accepted}
        overrides |= job.row.overrides | (job.row.quick if self.quick else {})
        overrides |= {"fold": job.seed} if self.spec.fold_by_seed else {}
        overrides |= {"seed": job.seed} | ({"pretrained": pretrained} if pretrained else {})
        if for_training:
            overrides = {key: value for key, value in overrides.items() if not base.only_scores(key)}
        return load_settings(base.path, overrides, self.quick)

    def result(self, job: Job, train: bool) -> Run | None:
        """The job's finished run. Without `train`, None if any work remains."""
        if (trained := self._training_run(job, train)) is None:
            return None
        settings = self.settings(job, pretrained := trained.settings.keys.pretrained)
        if settings.identity() == self.settings(job, pretrained, for_training=True).identity():
            return trained
        return self._finished(settings, train, trained.folder)

    def _training_run(self, job: Job, train: bool) -> Run | None:
        if (key := (job.row.name, job.seed)) not in self._trained:
            pretrained = None
            if job.row.parent is not None:
                if (parent := self._training_run(Job(self.spec.row(job.row.parent), job.seed), train)) is None:
                    return None
                pretrained = parent.folder / "model"
            if (run := self._finished(self.settings(job, pretrained, for_training=True), train)) is None:
                return None
            self._trained[key] = run
        return self._trained[key]

    def _finished(self, settings: Settings, train: bool, rescore: Path | None = None) -> Run | None:
        recipe: Recipe = settings.recipe(settings)
        run = recipe.plan(self.runs_folder, rescore)
        if train:
            recipe.complete(run, rescore)
        return run if run.finished else None
