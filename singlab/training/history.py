"""Each epoch's figures. They are part of the checkpoint, so the logs of a resumed run have no gap or repeat."""

from collections.abc import Collection, Mapping
from pathlib import Path
from statistics import median
from typing import Any

from singlab.io.files import atomic, remove, write_text

Epoch = dict[str, Any]  # {"epoch": 1, "lr": …, "seconds": …, "train": {"loss": …}, "valid": {"loss": …, …}}


def _figures(epoch: Epoch) -> dict[str, float]:
    return {f"{stage} {name}": value for stage in ("train", "valid") for name, value in epoch[stage].items()}


def describe_epoch(epoch: Epoch) -> str:
    figures = ", ".join(f"{name} {value:.4f}" for name, value in _figures(epoch).items())
    return f"epoch {epoch['epoch']}: lr {epoch['lr']:.2e}, {epoch['seconds']:.1f} s, {figures}"


class History:
    def __init__(self, folder: Path, title: str, taken: Collection[Path] = ()) -> None:
        """`taken` are the paths that the YAML's own logger writes."""
        self.folder, self.title, self.taken = folder, title, taken
        self.epochs: list[Epoch] = []
        self._events: Any = None

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.epochs = list(state["epochs"])

    @property
    def seconds_per_epoch(self) -> float | None:
        return median(epoch["seconds"] for epoch in self.epochs) if self.epochs else None

    def write_logs(self) -> None:
        """Brings `train_log.txt` and the TensorBoard events up to date."""
        from torch.utils.tensorboard import SummaryWriter

        lines = [self.title, *map(describe_epoch, self.epochs)]
        if (log := self.folder.resolve() / "train_log.txt") not in self.taken:
            write_text(log, "\n".join(lines) + "\n")
        if any(path.is_relative_to(self.folder.resolve() / "tensorboard") for path in self.taken):
            return
        pending = self.epochs[-1:]
        if self._events is None:
            remove(self.folder / "tensorboard")
            self._events, pending = SummaryWriter(str(self.folder / "tensorboard")), self.epochs
        for epoch in pending:
            for name, value in (_figures(epoch) | {"lr": epoch["lr"]}).items():
                self._events.add_scalar(name.replace(" ", "/"), value, epoch["epoch"])
        self._events.flush()

    def close(self) -> None:
        if self._events is not None:
            self._events.close()
            self._events = None

    def plot(self, best_epoch: int) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        figure = Figure(figsize=(10, 3.8), layout="constrained")
        losses, scores = figure.subplots(1, 2)
        numbers = [epoch["epoch"] for epoch in self.epochs]
        for name in _figures(self.epochs[0]):
            axes = losses if "loss" in name else scores
            axes.plot(numbers, [_figures(epoch)[name] for epoch in self.epochs], ".-", label=name)
        scores.set_ylim(0, 1.05)
        for axes in (losses, scores):
            axes.axvline(best_epoch, color="grey", linestyle=":", label="chosen epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set_xlabel("epoch")
            axes.legend()
        figure.suptitle(self.title, parse_math=False, fontsize=10)
        with atomic(self.folder / "learning_curve.png") as partial:
            figure.savefig(partial, dpi=110)
