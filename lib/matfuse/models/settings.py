"""Hyperparameters of the training loop and of cross-validation."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from matfuse.config import Fraction, Settings

BatchSize = Annotated[int, Field(ge=2)]
Solver = Literal["sgd", "ridge"]
FoldCount = Annotated[int, Field(ge=0, le=20)]


class TrainingSettings(Settings):
    epochs: PositiveInt = 12
    batch_size: BatchSize = 32
    micro_batch: BatchSize | None = None
    learning_rate: PositiveFloat = 0.002
    schedule: Literal["cosine", "halve"] = "cosine"
    weight_decay: NonNegativeFloat = 0
    label_smoothing: Fraction = 0.2

    @property
    def micro_batch_size(self) -> int:
        """The samples in one forward pass. Inference uses it too, since it is known to fit in memory."""
        return self.micro_batch or self.batch_size

    @property
    def has_small_steps(self) -> bool:
        """Whether one run per core is faster than all cores on one run. If so, the model must be picklable."""
        return False


class FitSettings(TrainingSettings):
    folds: FoldCount = 0
    refit: bool = False

    @property
    def is_closed_form(self) -> bool:
        return False

    @field_validator("folds")
    @classmethod
    def _check_folds(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("must be 0 (no cross-validation) or at least 2, got 1.")
        return folds


class SolverSettings(FitSettings):
    """The settings of a model that has a ridge variant. Files from before `solver` existed mean `sgd`."""

    solver: Solver = "sgd"
    folds: FoldCount = 5
    refit: bool = True

    @property
    def is_closed_form(self) -> bool:
        return self.solver == "ridge"
