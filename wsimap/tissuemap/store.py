"""The heatmap on disk. It holds all that the other outputs are made from."""

from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import zarr
from zarr.storage import LocalStore

from wsimap.model.fusion import Prediction
from wsimap.tiling.grid import BLOCK_CELLS
from wsimap.tissuemap.header import Header
from wsimap.tissuemap.ngff import create_image, name_channels, name_labels
from wsimap.tissuemap.tissue_map import NO_CLASS, State, TissueMap
from wsimap.units import Block, Mask, Pixels

PLANE_CHUNK = (256, 256)  # many blocks, or a large slide would take thousands of tiny files
STATE_COLOURS = [(0, 0, 0), (255, 255, 255), (0, 158, 115), (213, 94, 0)]
RGB = [("Red", (255, 0, 0)), ("Green", (0, 255, 0)), ("Blue", (0, 0, 255))]


class MapStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        root = zarr.open_group(LocalStore(path), mode="r+", zarr_format=2)
        self.header = Header.model_validate(root.attrs["wsimap"])
        self._probabilities, self._labels, self._states, self._uncertainty, self._overview = (
            cast("zarr.Array[Any]", root[array])
            for array in ("0", "labels/class/0", "labels/state/0", "uncertainty/0", "overview/0")
        )

    @classmethod
    def create(cls, path: Path, header: Header, overview: Pixels) -> Self:
        """A store in which every cell is pending."""
        grid = header.grid
        classes = [(each.name, each.colour) for each in header.card.classes]
        cell = (grid.tile.microns, grid.tile.microns)
        # A LocalStore, since fsspec would take "::" in a path for a chain of URLs.
        root = zarr.create_group(LocalStore(path), zarr_format=2, attributes={"wsimap": header.model_dump(mode="json")})
        shape, chunks = (len(classes), *grid.shape), (len(classes), BLOCK_CELLS, BLOCK_CELLS)
        create_image(root, "probabilities", shape, chunks, np.float32, cell)
        name_channels(root, classes, brightest=1)
        create_image(root.create_group("uncertainty"), "uncertainty", grid.shape, PLANE_CHUNK, np.float32, cell)

        labels = root.create_group("labels", attributes={"labels": ["class", "state"]})
        states = list(zip((state.name.lower() for state in State), STATE_COLOURS, strict=True))
        for name, values, fill in (("class", classes, NO_CLASS), ("state", states, State.PENDING.value)):
            group = labels.create_group(name)
            create_image(group, name, grid.shape, PLANE_CHUNK, np.uint8, cell, fill)
            name_labels(group, values)

        height, width, _ = overview.shape
        pixel = (grid.slide_height * grid.mpp.y / height, grid.slide_width * grid.mpp.x / width)
        group = root.create_group("overview")
        create_image(group, "overview", (3, height, width), (3, 1024, 1024), np.uint8, pixel)
        name_channels(group, RGB, brightest=255)

        store = cls(path)
        store._overview[:] = np.moveaxis(overview, -1, 0)
        return store

    def write_glass(self, glass: Mask) -> None:
        """Glass is Background for certain. With zeros instead, a user's argmax would call it the first class."""
        for background in self.header.card.classes_with("background")[:1]:
            self._probabilities[background] = glass
            self._labels[:] = np.where(glass, background, NO_CLASS)
        self._states[:] = np.where(glass, State.GLASS, State.PENDING)

    def write(self, block: Block, cells: Mask, prediction: Prediction) -> None:
        """Store some of a block's cells. Like glass, an Unknown one has no probability of any tissue."""
        probabilities, unknown = prediction
        no_tissue = np.zeros(probabilities.shape[1])
        no_tissue[self.header.card.classes_with("background")[:1]] = 1
        entropy = -(probabilities * np.log(probabilities.clip(min=1e-30))).sum(axis=1)
        for array, values in (
            (self._probabilities, np.where(unknown, no_tissue[:, None], probabilities.T)),
            (self._labels, np.where(unknown, NO_CLASS, prediction.labels)),
            (self._uncertainty, np.where(unknown, 1, entropy / np.log(probabilities.shape[1]))),
            (self._states, np.where(unknown, State.UNKNOWN, State.CLASSIFIED)),  # last: it vouches for the others
        ):
            stored = np.asarray(array[..., *block])
            stored[..., cells] = values
            array[..., *block] = stored

    def read(self) -> TissueMap:
        return TissueMap(
            folder=self.path.parent,
            header=self.header,
            probabilities=np.asarray(self._probabilities),
            labels=np.asarray(self._labels),
            states=np.asarray(self._states),
            uncertainty=np.asarray(self._uncertainty),
            overview=np.moveaxis(np.asarray(self._overview), 0, -1),
        )
