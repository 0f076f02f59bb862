"""The YAML's `train_logger`: any of SpeechBrain's loggers, or an object with their `log_stats`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from singlab.errors import InputError
from singlab.training import distributed
from singlab.training.history import Epoch


class TrainLog:
    def __init__(self, logger: Any = None) -> None:
        if logger is not None and not hasattr(logger, "log_stats"):
            raise InputError(
                "train_logger: expected a logger such as !new:speechbrain.utils.train_logger.FileTrainLogger"
            )
        self.logger = None if distributed.rank() else logger
        places = (getattr(logger, name, None) for name in ("save_file", "save_dir"))
        self.paths = {Path(place).resolve() for place in places if place}  # which are then the logger's to write
        if self.logger is not None and hasattr(logger, "save_file"):
            Path(logger.save_file).parent.mkdir(parents=True, exist_ok=True)

    def epoch(self, record: Epoch, earlier: int) -> None:
        """`earlier` epochs, of a first step, went before this training's first."""
        if self.logger is None:
            return
        number = earlier + record["epoch"]
        if hasattr(self.logger, "global_step"):  # TensorboardLogger counts calls, and would restart when resumed
            steps = {stage: dict.fromkeys(record[stage], number - 1) for stage in ("train", "valid")}
            self.logger.global_step.update(steps, meta=number - 1)
        meta = {"epoch": number, "lr": record["lr"]}
        self.logger.log_stats(meta, train_stats=record["train"], valid_stats=record["valid"])

    def test(self, best_epoch: int, scores: Mapping[str, Any]) -> None:
        if self.logger is not None:
            self.logger.log_stats({"Epoch loaded": best_epoch}, test_stats=_numbers(scores))

    def close(self) -> None:
        for part, method in (("run", "finish"), ("writer", "close")):  # W&B's and TensorBoard's
            if end := getattr(getattr(self.logger, part, None), method, None):
                end()


def _numbers(scores: Mapping[str, Any]) -> dict[str, float]:
    """The headline scores, with those of an adaptation's source and target."""
    flat = {name: value for name, value in scores.items() if isinstance(value, float)}
    for side in ("source", "target"):
        flat |= {
            f"{side}_{name}": value for name, value in (_numbers(scores[side]) if scores.get(side) else {}).items()
        }
    return flat
