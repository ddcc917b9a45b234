"""The map as QuPath annotations, one for each class."""

from pathlib import Path

from pydantic_core import to_json

from wsimap.tissuemap.outline import outline
from wsimap.tissuemap.tissue_map import TissueMap


def write_geojson(tissue_map: TissueMap, path: Path) -> None:
    # QuPath snaps shapes to 0.01 px. Rounding the edges first leaves it nothing to break.
    x_edges, y_edges = tissue_map.grid.x_edges.round(2), tissue_map.grid.y_edges.round(2)
    features = [
        {
            "type": "Feature",
            "geometry": outline(cells, x_edges, y_edges).__geo_interface__,
            "properties": {
                "objectType": "annotation",
                "isLocked": True,
                "classification": {"name": each.name, "color": each.colour},
            },
        }
        for each, cells in tissue_map.regions.items()
        if cells.any()
    ]
    path.write_bytes(to_json({"type": "FeatureCollection", "features": features}))
