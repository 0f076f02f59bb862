"""The plain YAML keys that every recipe reads, with their types and limits."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from singlab.limits import MOST, Count, Size


def _names(value: Any) -> Any:
    if value is None:
        return None
    items = value if isinstance(value, list) else str(value).strip("[]").split(",")
    return [str(item).strip().strip("'\"") for item in items]


# One name or several: DM, "DM,VF" or [DM, VF].
Names = Annotated[Annotated[list[str], Field(min_length=1)] | None, BeforeValidator(_names)]


class RunKeys(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    # Keys that leave what an epoch computes unchanged, so that a run can be extended or moved. Paths to
    # inputs are left out of the settings hash too: their content stands in for them.
    unhashed: ClassVar[frozenset[str]] = frozenset({"number_of_epochs", "device", "num_workers", "noprogressbar"})

    data_folder: Path | None
    output_folder: Path | None
    cache_folder: Path
    seed: int = Field(ge=0, lt=2**32)
    split_seed: int = Field(ge=0)
    number_of_epochs: int = Field(ge=0, le=MOST)
    batch_size: Size
    lr: float = Field(gt=0, allow_inf_nan=False)
    precision: Literal["auto", "fp32", "bf16", "fp16"]
    device: str = "auto"
    num_workers: int | None = Field(None, ge=0, le=256)  # None: a few, where a GPU would wait for the disk
    max_grad_norm: float | None = Field(None, gt=0)
    pretrained: Path | None = None
    lr_annealing_interval: Literal["auto", "epoch", "step"] = "auto"  # for torch's schedulers

    # SpeechBrain's run options
    debug: bool = False
    debug_batches: Count = 2
    debug_epochs: Count = 2
    grad_accumulation_factor: Size = 1
    noprogressbar: bool = False
    eval_precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    compile: bool = False
    compile_mode: Literal["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"] = "default"
    compile_using_fullgraph: bool = False
    compile_using_dynamic_shape_tracing: bool = False

    @field_validator("*", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if value in ("None", "null", "") else value

    @field_validator("*")
    @classmethod
    def _home(cls, value: Any) -> Any:
        return value.expanduser() if isinstance(value, Path) else value

    @classmethod
    def paths(cls) -> set[str]:
        return {name for name, field in cls.model_fields.items() if field.annotation in (Path, Path | None)}

    @classmethod
    def verbatim(cls) -> set[str]:
        """Keys whose command-line value is text even if it looks like a number, as the singer `01` does."""
        names = {name for name, field in cls.model_fields.items() if BeforeValidator(_names) in field.metadata}
        texts = {name for name, field in cls.model_fields.items() if field.annotation is str}
        return cls.paths() | names | texts


class CorpusKeys(RunKeys):
    """The keys that choose and divide a corpus, whatever its task."""

    unhashed = RunKeys.unhashed | {"find_copies"}  # the hash of the split stands in

    folds: int | None = Field(None, ge=2, le=MOST)
    fold: int = Field(0, ge=0)
    splits: Path | None = None
    find_copies: bool = True
    skip_bad_files: bool = False
    synthetic_seed: int = Field(0, ge=0)
    synthetic_size: float = Field(1.0, gt=0, le=100)

    @model_validator(mode="after")
    def _fold_exists(self) -> Self:
        if self.fold >= (self.folds or 1):
            raise ValueError(f"fold counts from 0 and must be below folds, which is {self.folds}")
        return self
