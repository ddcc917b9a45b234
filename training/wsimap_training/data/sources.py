"""What `train` was given, as labelled tiles: class folders, or annotated slides."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wsimap.errors import WsimapError
from wsimap.model.card import UNKNOWN, TileSize
from wsimap_training.data.annotated_slides import cut_annotated
from wsimap_training.data.class_folders import class_folders, describe_folders, recognise, require_mpp
from wsimap_training.data.data_set import DataSet
from wsimap_training.data.folders import unpacked, unwrap
from wsimap_training.data.slide_names import slides_from_names, slides_from_table
from wsimap_training.data.tiles import LEAST_TILES, LabelledTiles


@contextmanager
def open_sources(
    sources: Sequence[Path], data: DataSet | None, mpp: float | None, slide_table: Path | None, slide_tile: TileSize
) -> Iterator[tuple[LabelledTiles, list[str] | None]]:
    """The tiles, whose data set has a scale, and the slide of each if that is known."""
    folders = [each for each in sources if each.is_dir() or each.suffix.lower() in ("", ".zip")]
    if folders and len(sources) > 1:
        way_out = "Give one folder with a folder for each class, or only slides"
        raise WsimapError(folders[0], "is one of several inputs", way_out)
    if folders:
        with unpacked(folders[0]) as folder:
            tiles = _from_folders(unwrap(folder), data, mpp)
            _require_enough(tiles, tiles.root, "Add tiles, or remove that class's folder")
            yield tiles, slides_from_table(tiles, slide_table) if slide_table else slides_from_names(tiles)
        return
    if data or slide_table:
        raise WsimapError(slide_table or "[data]", "is for a folder of tiles, not for slides", "Leave it out")
    with TemporaryDirectory(prefix="wsimap-") as scratch:
        tiles, slides = cut_annotated(sources, slide_tile, mpp, Path(scratch))
        way_out = f"Annotate more areas that hold whole tiles of {slide_tile.microns:.0f} µm, or remove that class"
        _require_enough(tiles, sources[0] if len(sources) == 1 else f"{sources[0]} and the other slides", way_out)
        yield tiles, slides


def _from_folders(root: Path, data: DataSet | None, mpp: float | None) -> LabelledTiles:
    if not data:
        folders = class_folders(root)
        data = describe_folders(root, folders)
        known = recognise(folders)
        data = known if known and known.tile_px == data.tile_px else data
    mpp = require_mpp(root, data.mpp if mpp is None else mpp)
    return LabelledTiles.find(data.model_copy(update={"mpp": mpp}), root)


def _require_enough(tiles: LabelledTiles, subject: object, way_out: str) -> None:
    classes = tiles.data.classes
    if len(classes) < 2:
        raise WsimapError(subject, f"has only the class {classes[0].name}", "Add a class to tell it from")
    if any(each.name.casefold() == UNKNOWN.name.casefold() for each in classes):
        raise WsimapError(subject, "the name unknown is taken, for what is of no class", "Rename that class")
    counts = np.bincount(tiles.labels, minlength=len(classes))
    if few := [f"{each.name} has {n}" for each, n in zip(classes, counts, strict=True) if n < LEAST_TILES]:
        raise WsimapError(subject, f"a class needs {LEAST_TILES} tiles, and {', '.join(few)}", way_out)
