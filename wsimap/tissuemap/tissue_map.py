"""A finished map, in memory."""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wsimap.model.card import UNKNOWN, Card, TissueClass
from wsimap.tiling.grid import Grid
from wsimap.tissuemap.header import Header
from wsimap.units import Mask, Pixels, Scores

NO_CLASS = 255
MOST_UNKNOWN = 0.5
UNREADABLE = TissueClass(name="Unreadable", colour=(255, 0, 200))


class State(IntEnum):
    PENDING = 0
    GLASS = 1
    CLASSIFIED = 2
    UNKNOWN = 3
    UNREADABLE = 4


@dataclass(frozen=True, eq=False)
class TissueMap:
    folder: Path  # where its files are
    header: Header = field(repr=False)
    probabilities: Scores = field(repr=False)  # (class, row, column)
    labels: NDArray[np.uint8] = field(repr=False)  # an index into the card's classes, or NO_CLASS
    states: NDArray[np.uint8] = field(repr=False)
    uncertainty: Scores = field(repr=False)
    overview: Pixels = field(repr=False)

    @property
    def card(self) -> Card:
        return self.header.card

    @property
    def grid(self) -> Grid:
        return self.header.grid

    @property
    def cells_by_class(self) -> dict[TissueClass, Mask]:
        """What is measured: each class but the background, then Unknown."""
        classes = enumerate(self.card.classes)
        tissue = {each: self.labels == index for index, each in classes if each.role != "background"}
        return tissue | {UNKNOWN: self.states == State.UNKNOWN}

    @property
    def regions(self) -> dict[TissueClass, Mask]:
        """What is drawn: also where the file is damaged, or that would look like glass."""
        return self.cells_by_class | {UNREADABLE: self.states == State.UNREADABLE}

    @property
    def unreadable_mm2(self) -> float:
        return float(self.grid.cell_areas_mm2[self.states == State.UNREADABLE].sum())

    @property
    def area_mm2(self) -> dict[str, float]:
        areas = self.grid.cell_areas_mm2
        return {each.name: float(areas[cells].sum()) for each, cells in self.cells_by_class.items()}

    @property
    def shares(self) -> dict[TissueClass, float]:
        """Each class that occurs, with its fraction of the mapped area."""
        areas = self.area_mm2
        return {each: areas[each.name] / sum(areas.values()) for each in self.cells_by_class if areas[each.name]}

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those about the slide, then those about its map."""
        warnings = list(self.header.warnings)
        if unreadable := np.count_nonzero(self.states == State.UNREADABLE):
            cells = f"{unreadable:,} of the {np.count_nonzero(self.states != State.GLASS):,} cells that are not glass"
            warnings.append(f"The file is damaged: {cells} are Unreadable, and count towards no measure.")
        if (unknown := self.shares.get(UNKNOWN, 0)) > MOST_UNKNOWN:
            cause = f"{unknown:.0%} of what is not glass is Unknown, so do not rely on this map"
            warnings.append(f"{cause}. Check for another stain, poor focus, ink or a wrong scale.")
        return tuple(warnings)

    @property
    def stroma_fraction(self) -> float | None:
        """Stroma of both kinds, over that plus tumour. None without tumour, or for a model without stroma."""
        areas = self.grid.cell_areas_mm2
        stroma_classes = self.card.classes_with("stroma", "complex-stroma")
        stroma = areas[np.isin(self.labels, stroma_classes)].sum()
        tumor = areas[np.isin(self.labels, self.card.classes_with("tumor"))].sum()
        return float(stroma / (stroma + tumor)) if tumor and stroma_classes else None
