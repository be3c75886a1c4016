"""What all options share."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from deepflash_ij.core.errors import InputError

Device = Literal["auto", "cpu", "gpu"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


def explain(error: ValidationError) -> str:
    """Pydantic's findings in one line, with each option spelt as on the command line."""
    return "; ".join(
        f"--{str(problem['loc'][0]).replace('_', '-')}: "
        + ("there is no such option" if problem["type"] == "extra_forbidden" else problem["msg"])
        if problem["loc"]
        else problem["msg"]
        for problem in error.errors()
    )


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        populate_by_name=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class ReadOptions(Options):
    pixel_size: Annotated[float, Field(gt=0)] | None = None
    """Width of a pixel in µm. Overrides the file's."""
    pages: Literal["z", "c", "t"] | None = None
    """What the pages of a TIFF without axis metadata are: slices, channels or time points."""


class BatchOptions(ReadOptions):
    workers: Annotated[int, Field(ge=1)] | None = None
    """Spread the images over this many processes. Without it, one process uses up to four cores."""
    scheduler: str | None = None
    """Address of a Dask scheduler whose workers see the same files."""

    def shaping(self) -> str:
        """The options that shape results, as opposed to where they are computed."""
        return self.model_dump_json(exclude={"workers", "scheduler", "device", "within", "sizes_from"})
