"""One slide, from its file to its results."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from wsimap import DEFAULT_MODEL, DEFAULT_OUTPUT, __version__
from wsimap.export.geojson import write_geojson
from wsimap.export.preview import write_preview
from wsimap.export.summary import write_summary
from wsimap.model.device import Device
from wsimap.model.model import Model
from wsimap.result_folder import GEOJSON, HEATMAP, PREVIEW, SUMMARY, drafting
from wsimap.slide.slide import Slide
from wsimap.tiling.glass import find_glass
from wsimap.tiling.grid import Grid
from wsimap.tiling.tiles import read_batches
from wsimap.tissuemap.header import Header, Provenance
from wsimap.tissuemap.store import MapStore
from wsimap.tissuemap.tissue_map import TissueMap

OVERVIEW_PX = 1536
type Progress = Callable[[int, int], object]

log = logging.getLogger(__name__)


def classify(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str] = DEFAULT_OUTPUT,
    *,
    model: str | os.PathLike[str] | Model = DEFAULT_MODEL,
    device: Device = "auto",
    mpp: float | None = None,
    progress: Progress = lambda done, total: None,
) -> TissueMap:
    """Map a slide's tissue types, write the results to a folder of its own in `output`, and return the map.

    `model` is a bundled model's name, a model folder, or a `Model` that is already loaded on its device.
    `mpp` replaces the microns per pixel that the file states. `progress` is told the tiles done and in all.
    Bad input raises `WsimapError`.
    """
    with Slide(path, mpp) as slide:
        loaded = model if isinstance(model, Model) else Model.load(model, device)
        header = _describe(slide, loaded, Path(output))
        _warn(slide, header.warnings)
        with drafting(Path(output), slide) as draft:
            store = MapStore.create(draft / HEATMAP, header, np.asarray(slide.thumbnail(OVERVIEW_PX)))
            tissue_map = _fill(store, slide, loaded, progress)
            write_geojson(tissue_map, draft / GEOJSON)
            write_preview(tissue_map, draft / PREVIEW)
            write_summary(tissue_map, draft / SUMMARY)
    _warn(slide, tissue_map.warnings[len(header.warnings) :])
    return replace(tissue_map, folder=draft.parent)


def _fill(store: MapStore, slide: Slide, model: Model, progress: Progress) -> TissueMap:
    grid = store.header.grid
    glass = find_glass(slide, grid)
    store.write_glass(glass)
    done, total = 0, int(np.count_nonzero(~glass))
    progress(done, total)
    with closing(read_batches(slide, grid, ~glass)) as batches:  # so that no reader outlives the slide
        for block, cells, tiles in batches:
            store.write(block, cells, model.predict(tiles))
            done += len(tiles)
            progress(done, total)
    return store.read()


def _warn(slide: Slide, warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s: %s", slide.path, warning)


def _describe(slide: Slide, model: Model, output: Path) -> Header:
    warnings = slide.warnings
    if ".zarr" in str(output.absolute()):
        warnings.append('QuPath cannot open the heatmap while a folder above it has ".zarr" in its name.')
    made_by = Provenance(
        wsimap_version=__version__,
        slide=slide.name,
        slide_fingerprint=slide.fingerprint,
        reader=slide.reader.name,
        scale_source=slide.require_scale().source,
        model_checksum=model.checksum,
        runtime=model.runtime.description,
    )
    return Header(made_by=made_by, card=model.card, grid=Grid.over(slide, model.card.tile), warnings=tuple(warnings))
