"""Settings of the comparison of architectures by their bits for an accuracy."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from biasbound.pipeline.config.section import Count, Name, NonNegative, Positive, Section, Whole

Accuracy = Annotated[Positive, Field(le=1)]
ModelName = Annotated[str, StringConstraints(pattern=r"^(timm|torchvision)[:/][\w.-]+$")]


class FittedSpaceConfig(Section):
    """The arguments of `FittedSpace`, and of its `PretrainedFeatures`."""

    title: str | None = None
    architecture: Literal["linear", "rbf", "mlp", "cnn"]
    depth: Whole | None = None
    bias: NonNegative | None = None
    filters: Count | None = None
    features: ModelName | None = None
    pixels: Count | None = None

    def arguments(self, seed: int) -> dict[str, Any]:
        """For `FittedSpace`. Only a CNN takes the seed, for its filters."""
        given = self.model_dump(mode="json", exclude_none=True, exclude={"title"})
        return given | ({"seed": seed} if self.architecture == "cnn" else {})


class UsefulnessConfig(Section):
    spaces: tuple[Name, ...] = ()
    train: Count = 4000
    test: Count = 1000
    width: Count = 512
    epochs: Count = 30
    batch_size: Count = 128
    learning_rates: Annotated[tuple[Positive, ...], Field(min_length=1)] = (3e-4, 1e-3, 3e-3)
    runs: Count = 3


class ArchitecturesConfig(Section):
    enabled: bool = True
    accuracy: dict[Name, Accuracy | None] = Field(default_factory=dict)  # by task
    train: Count = 10_000
    test: Count = 10_000
    pretrained: bool = False
    spaces: dict[Name, FittedSpaceConfig] = Field(default_factory=dict)
    compared: tuple[Name, ...] = ()
    published_models: bool = False
    usefulness: UsefulnessConfig = UsefulnessConfig()

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for key, names in (
            ("compared", self.compared),
            ("usefulness.spaces", self.usefulness.spaces),
        ):
            if unknown := set(names) - set(self.spaces):
                raise ValueError(f"{key}: {min(unknown)!r} is not in spaces")
        if any(self.spaces[name].architecture == "rbf" for name in self.usefulness.spaces):
            raise ValueError("usefulness.spaces: an rbf space has no network to train")
        return self

    def available(self, names: tuple[str, ...]) -> list[str]:
        """Those of these spaces that need no download, or all if `pretrained` allows one."""
        return [n for n in dict.fromkeys(names) if self.pretrained or not self.spaces[n].features]
