"""Labelled tiles, cut from slides along the QuPath annotations that are saved beside them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from wsimap.annotations import Annotation, read_annotations
from wsimap.errors import WsimapError, refusing
from wsimap.model.card import Colour, TileSize, TissueClass
from wsimap.slide.slide import Slide
from wsimap.tiling.glass import find_glass
from wsimap.tiling.grid import Grid
from wsimap.tiling.tiles import read_batches
from wsimap.units import Mask, Pixels
from wsimap_training.data.annotated_cells import AnnotatedCells, annotated_cells, teaches
from wsimap_training.data.classes import GLASS, describe_classes
from wsimap_training.data.data_set import ClassSource, DataSet
from wsimap_training.data.tiles import LEAST_TILES, Indices, LabelledTiles
from wsimap_training.progress import Meter

SUFFIXES = (".geojson", ".geojson.gz", ".json")
MOST_TILES = 500  # of a class from one slide, so that no slide drowns the others
MOST_OFF_SLIDE = 0.25  # of the annotated area
UNWANTED = -1

log = logging.getLogger(__name__)


def cut_annotated(
    paths: Sequence[Path], tile: TileSize, mpp: float | None, scratch: Path
) -> tuple[LabelledTiles, list[str]]:
    """The tiles, saved in `scratch`, and the slide that each is from."""
    drawn = _read_all(paths, mpp)
    classes = _classes([each for annotations in drawn for each in annotations])
    has_own_glass = any(each.role == "background" for each in classes)
    classes += [] if has_own_glass else [GLASS]
    cut: list[tuple[str, int, str]] = []
    meter = Meter("cutting tiles", len(paths))
    for number, (path, annotations) in enumerate(zip(paths, drawn, strict=True)):
        with Slide(path, mpp) as slide, meter.step(slide.name) as report:
            grid = Grid.over(slide, tile)
            chosen = _choose(annotated_cells(annotations, grid), find_glass(slide, grid), classes)
            total = np.count_nonzero(chosen != UNWANTED)
            for done, (label, pixels) in enumerate(_read(slide, grid, chosen), start=1):
                cut.append((f"{number}-{done}.png", label, slide.files.fingerprint))
                with refusing(scratch, "cannot be written", "Make room, or name another place in TMPDIR"):
                    Image.fromarray(pixels).save(scratch / cut[-1][0], compress_level=1)
                report(done / total)
    if not has_own_glass and sum(label == len(classes) - 1 for _, label, _ in cut) < LEAST_TILES:
        classes.pop()
        cut = [each for each in cut if each[1] < len(classes)]

    with refusing(paths[0], "has unusable classes", "Change them in QuPath"):
        data = DataSet(name="annotated slides", tile_px=tile.px, mpp=tile.mpp, classes=tuple(classes))
    if any(each.is_locked and teaches(each) for annotations in drawn for each in annotations):
        log.warning("Locked annotations, such as wsimap's own map, are taken as true, in validation too.")
    names, labels, slides = np.array(cut, object).reshape(-1, 3).T
    return LabelledTiles(data, scratch, names, labels.astype(np.int64)), list(slides)


def _read_all(paths: Sequence[Path], mpp: float | None) -> list[list[Annotation]]:
    """All are checked before any is cut."""
    drawn, seen = [], dict[str, Path]()
    for path in paths:
        with Slide(path, mpp) as slide:
            slide.require_scale()
        if slide.files.fingerprint in seen:
            raise WsimapError(path, f"is the same slide as {seen[slide.files.fingerprint]}", "Give it once")
        seen[slide.files.fingerprint] = path
        file = _file_beside(path)
        drawn.append(read_annotations(file))
        if not (areas := [each.area for each in drawn[-1] if teaches(each)]):
            raise WsimapError(file, "has no annotated area with a class", "Set their classes in QuPath, and export")
        on_slide = shapely.area(shapely.intersection(areas, shapely.box(0, 0, slide.width, slide.height))).sum()
        if on_slide < (1 - MOST_OFF_SLIDE) * shapely.area(areas).sum():
            raise WsimapError(file, f"has annotations off {slide.name}", "Export those that were drawn on this slide")
    return drawn


def _file_beside(slide: Path) -> Path:
    stems = {name.casefold() for name in (slide.name, slide.stem, slide.stem.casefold().removesuffix(".ome"))}
    wanted = {stem + suffix for stem in stems for suffix in SUFFIXES}
    with refusing(slide.parent, "cannot be listed", "Check its permissions"):
        found = sorted(each for each in slide.parent.iterdir() if each.name.casefold() in wanted)
    if not found:
        raise WsimapError(slide, "has no annotations beside it", f"Export them from QuPath as {slide.stem}.geojson")
    if len(found) > 1:
        raise WsimapError(slide, f"has both {found[0].name} and {found[1].name} beside it", "Move one away")
    return found[0]


def _classes(annotations: Sequence[Annotation]) -> list[ClassSource]:
    """Each with the spelling and colour that it first has."""
    first: dict[str, tuple[str, Colour | None]] = {}
    for each in filter(teaches, annotations):
        first.setdefault(each.class_name.casefold(), (each.class_name, each.colour))
    return describe_classes(dict(first.values()))


def _choose(cells: AnnotatedCells, glass: Mask, classes: Sequence[TissueClass]) -> Indices:
    """Each cell's label. Bare glass is background, since nobody outlines it and wsimap's own maps leave it out."""
    chosen, rng = np.full(glass.shape, UNWANTED), np.random.default_rng(0)
    background = next(each for each in classes if each.role == "background")
    for label, each in enumerate(classes):
        own = cells.by_class.get(each.name.casefold(), np.zeros_like(glass))
        own = own | (glass & cells.untouched) if each is background else own & ~glass
        shuffled = rng.permutation(np.flatnonzero(own))
        corrections_first = shuffled[np.argsort(~cells.unlocked.flat[shuffled], kind="stable")]
        chosen.flat[corrections_first[:MOST_TILES]] = label
    return chosen


def _read(slide: Slide, grid: Grid, chosen: Indices) -> Iterator[tuple[int, Pixels]]:
    with closing(read_batches(slide, grid, chosen != UNWANTED)) as batches:
        for block, cells, tiles in batches:
            yield from zip(chosen[block][cells].tolist(), tiles, strict=True)
