"""What a data set's tiles are: their classes, size and scale."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from wsimap.model.card import Card, TissueClass, require_distinct
from wsimap.record import Record

MOST_TILE_PX = 1024


class ClassSource(TissueClass):
    folders: tuple[str, ...] = Field(min_length=1)  # the names that its folder goes by


class DataSet(Record):
    name: str
    description: str = ""
    source: str = ""
    licence: str = "Not stated"  # of a model that is trained on it
    tile_px: PositiveInt = Field(le=MOST_TILE_PX)
    mpp: PositiveFloat | None = None
    classes: tuple[ClassSource, ...] = Field(min_length=1, max_length=250)

    @field_validator("classes")
    @classmethod
    def _classes_are_distinct(cls, classes: tuple[ClassSource, ...]) -> tuple[ClassSource, ...]:
        require_distinct(each.name for each in classes)
        require_distinct(folder for each in classes for folder in each.folders)
        return classes

    @classmethod
    def built_in(cls, name: str) -> Self:
        return cls.model_validate(tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8")))

    @classmethod
    def all_built_in(cls) -> list[Self]:
        return [cls.built_in(file.stem) for file in sorted(Path(__file__).parent.glob("*.toml"))]

    def trained(self, card: Card) -> bool:
        """Known only of the public data sets, which a card tells by name."""
        return self.name in card.training_data and any(self.name == each.name for each in self.all_built_in())

    def shares_folders_with(self, names: Iterable[str]) -> int:
        return len({folder.casefold() for each in self.classes for folder in each.folders} & set(names))
