"""The keys of `environment_parameters`: numbers, samplers and curricula."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator
from typing_extensions import Self

from unity_gym._train.config.section import Integer, Number, Section
from unity_gym.side_channels import GaussianSampler, MultiRangeSampler, UniformSampler
from unity_gym.side_channels._parameters import Parameter


class Constant(Section):
    """The `sampler_parameters` of a number."""

    seed: Integer = -1
    value: float = 0.0  # true and false are 1 and 0, for a game's switches

    def as_parameter(self, seed: int | None) -> Parameter:
        """Return it as the envs take it."""
        return self.value


class Uniform(Section):
    """Those of a `UniformSampler`."""

    seed: Integer = -1
    min_value: Number = 0.0
    max_value: Number = 1.0

    def as_parameter(self, seed: int | None) -> Parameter:
        """Return it as the envs take it."""
        return UniformSampler(self.min_value, self.max_value, seed)


class Gaussian(Section):
    """Those of a `GaussianSampler`."""

    seed: Integer = -1
    mean: Number = 1.0
    st_dev: Number = 1.0

    def as_parameter(self, seed: int | None) -> Parameter:
        """Return it as the envs take it."""
        return GaussianSampler(self.mean, self.st_dev, seed)


class MultiRange(Section):
    """Those of a `MultiRangeSampler`."""

    seed: Integer = -1
    intervals: list[tuple[Number, Number]] = Field([(0.0, 1.0)])

    def as_parameter(self, seed: int | None) -> Parameter:
        """Return it as the envs take it."""
        return MultiRangeSampler(self.intervals, seed)


_SAMPLERS: dict[str, type[Section]] = {
    "constant": Constant,
    "uniform": Uniform,
    "gaussian": Gaussian,
    "multirangeuniform": MultiRange,
}


class Value(Section):
    """A number or a sampler."""

    skips_unknown_keys = True

    sampler_type: Literal["constant", "uniform", "gaussian", "multirangeuniform"]
    sampler_parameters: Constant | Uniform | Gaussian | MultiRange

    def as_parameter(self) -> Parameter:
        """Return it as the envs take it."""
        seed = self.sampler_parameters.seed
        return self.sampler_parameters.as_parameter(None if seed == -1 else seed)

    @model_validator(mode="before")
    @classmethod
    def _from_a_number(cls, given: Any) -> Any:
        if isinstance(given, dict | Value):
            return given
        return {"sampler_type": "constant", "sampler_parameters": {"value": given}}

    @field_validator("sampler_parameters", mode="before")
    @classmethod
    def _of_the_type(cls, given: Any, info: ValidationInfo) -> Section:
        return _SAMPLERS[info.data.get("sampler_type", "constant")].model_validate(given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.as_parameter()
        return self


class CompletionCriteria(Section):
    """When a lesson is complete."""

    skips_unknown_keys = True

    behavior: str
    measure: Literal["reward", "progress", "total_reward", "elo"] = "reward"
    min_lesson_length: Integer = Field(0, ge=0, le=10**6)
    signal_smoothing: bool = True
    threshold: Number = 0.0
    require_reset: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise ValueError(f"a threshold of progress is from 0 to 1, not {self.threshold:g}")
        return self


class LessonSettings(Section):
    """One entry of a `curriculum`."""

    name: str = ""
    value: Value
    completion_criteria: CompletionCriteria | None = None


class ParameterSettings(Section):
    """One environment parameter."""

    curriculum: list[LessonSettings] = Field(min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not all(lesson.completion_criteria for lesson in self.curriculum[:-1]):
            raise ValueError("every lesson but the last needs completion_criteria")
        return self


def as_curriculum(name: str, given: Any) -> Any:
    """Return a parameter's keys, with a number or a sampler as a lesson of the parameter's name."""
    if isinstance(given, dict) and not any(str(key).startswith("sampler") for key in given):
        return given
    return {"curriculum": [{"name": name, "value": given}]}
