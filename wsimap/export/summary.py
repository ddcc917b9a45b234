"""The map's figures, and what made them."""

from pathlib import Path

from pydantic_core import to_json

from wsimap.tissuemap.tissue_map import State, TissueMap


def write_summary(tissue_map: TissueMap, path: Path) -> None:
    header = tissue_map.header
    summary = {
        "area_mm2": {name: round(area, 6) for name, area in tissue_map.area_mm2.items()},
        "stroma_fraction": tissue_map.stroma_fraction,
        "unreadable_mm2": round(tissue_map.unreadable_mm2, 6),
        "cells": {
            state.name.lower(): int((tissue_map.states == state).sum()) for state in State if state != State.PENDING
        },
        "warnings": tissue_map.warnings,
        "model": header.card.name,
        "mpp": header.grid.mpp._asdict(),
        "made_by": header.made_by,
    }
    path.write_bytes(to_json(summary, indent=2) + b"\n")
