"""The heatmap on disk. It holds all that the other outputs are made from."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import LocalStore

from wsimap.errors import refusing
from wsimap.model.fusion import Prediction
from wsimap.record import require_not_newer
from wsimap.tiling.grid import BLOCK_CELLS
from wsimap.tissuemap.header import FORMAT_VERSION, Header
from wsimap.tissuemap.ngff import create_image, name_channels, name_labels
from wsimap.tissuemap.tissue_map import NO_CLASS, UNREADABLE, State, TissueMap
from wsimap.units import Block, Mask, Pixels

PLANE_CHUNK = (256, 256)  # many blocks, or a large slide would take thousands of tiny files
STATE_COLOURS = [(0, 0, 0), (255, 255, 255), (0, 158, 115), (213, 94, 0), UNREADABLE.colour]
RGB = [("Red", (255, 0, 0)), ("Green", (0, 255, 0)), ("Blue", (0, 0, 255))]


class MapStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._refusing_damage():
            root = zarr.open_group(LocalStore(path), mode="r+", zarr_format=2)
            require_not_newer(path, root.attrs["wsimap"], FORMAT_VERSION)
            self.header = Header.model_validate(root.attrs["wsimap"])
            self._probabilities, self._labels, self._states, self._uncertainty, self._overview = (
                cast("zarr.Array[Any]", root[array])
                for array in ("0", "labels/class/0", "labels/state/0", "uncertainty/0", "overview/0")
            )

    @classmethod
    def create(cls, path: Path, header: Header, overview: Pixels, glass: Mask) -> Self:
        """A store in which all but the glass is pending. It appears at its path whole, or not at all."""
        part = path.with_name("part")
        shutil.rmtree(part, ignore_errors=True)
        grid = header.grid
        classes = [(each.name, each.colour) for each in header.card.classes]
        cell = (grid.tile.microns, grid.tile.microns)
        # A LocalStore, since fsspec would take "::" in a path for a chain of URLs.
        root = zarr.create_group(LocalStore(part), zarr_format=2, attributes={"wsimap": header.model_dump(mode="json")})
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

        store = cls(part)
        store._overview[:] = np.moveaxis(overview, -1, 0)
        store._write_glass(glass)
        return cls(part.rename(path))

    @classmethod
    def resume(cls, path: Path) -> Self:
        for leftover in list(path.rglob("*.partial")):  # zarr writes each chunk under such a name first
            leftover.unlink()
        store = cls(path)
        store.read()  # so that damage is named now
        return store

    @property
    def states(self) -> NDArray[np.uint8]:
        return np.asarray(self._states)

    def _write_glass(self, glass: Mask) -> None:
        """Glass is Background for certain. With zeros instead, a user's argmax would call it the first class."""
        for background in self.header.card.classes_with("background")[:1]:
            self._probabilities[background] = glass
            self._labels[:] = np.where(glass, background, NO_CLASS)
        self._states[:] = np.where(glass, State.GLASS, State.PENDING)

    def write(self, block: Block, cells: Mask, prediction: Prediction, unreadable: Mask) -> None:
        """Store a block's predicted and unreadable cells. Like glass, one without a class has no chance of tissue."""
        written = cells | unreadable
        states = np.full(cells.shape, State.UNREADABLE, np.uint8)
        states[cells] = np.where(prediction.unknown, State.UNKNOWN, State.CLASSIFIED)
        classified, scores = states == State.CLASSIFIED, prediction.probabilities[~prediction.unknown]
        no_tissue = np.zeros((scores.shape[1], 1))
        no_tissue[self.header.card.classes_with("background")[:1]] = 1
        entropy = -(scores * np.log(scores.clip(min=1e-30))).sum(axis=1) / np.log(scores.shape[1])
        for array, without_class, with_class in (
            (self._probabilities, no_tissue, scores.T),
            (self._labels, NO_CLASS, scores.argmax(axis=1)),
            (self._uncertainty, 1, entropy),
            (self._states, states[written], State.CLASSIFIED),  # last and in one chunk: it vouches for the others
        ):
            stored = np.asarray(array[..., *block])
            stored[..., written] = without_class
            stored[..., classified] = with_class
            array[..., *block] = stored

    def read(self) -> TissueMap:
        with self._refusing_damage():
            return TissueMap(
                folder=self.path.parent,
                header=self.header,
                probabilities=np.asarray(self._probabilities),
                labels=np.asarray(self._labels),
                states=self.states,
                uncertainty=np.asarray(self._uncertainty),
                overview=np.moveaxis(np.asarray(self._overview), 0, -1),
            )

    def _refusing_damage(self) -> AbstractContextManager[None]:
        return refusing(self.path, "is not a usable heatmap", "Delete it, and map the slide again", (Exception,))
