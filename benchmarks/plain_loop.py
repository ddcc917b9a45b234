"""The baseline: `read_region` for each tile, then the same networks in eager fp32 PyTorch.

    python benchmarks/plain_loop.py SLIDE RESULT_FOLDER BATCH_TILES

It takes its cells from wsimap's result, and prints JSON. Only the loop is timed: not the imports, the
loading of the model, or finding the tissue.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import openslide
import torch

from wsimap.concurrency import usable_cores
from wsimap.model.folder import ModelFolder
from wsimap.model.fusion import fuse
from wsimap.model.network import load_network
from wsimap.result_folder import HEATMAP
from wsimap.tissuemap.store import MapStore
from wsimap.tissuemap.tissue_map import State


@torch.inference_mode()
def main(slide_path: str, result: str, batch_tiles: str) -> None:
    torch.set_num_threads(usable_cores())
    tissue_map = MapStore(Path(result) / HEATMAP).read()
    grid, folder = tissue_map.grid, ModelFolder.find(tissue_map.card.name)
    networks = [load_network(folder, each) for each in folder.card.members]
    classified = tissue_map.states != State.GLASS
    rows, columns = classified.nonzero()
    corners = np.column_stack([grid.x_edges[columns], grid.y_edges[rows]]).round().astype(int).tolist()
    side, step = round(grid.x_edges[1]), int(batch_tiles)

    start = time.perf_counter()
    labels = []
    with openslide.OpenSlide(slide_path) as slide:
        for first in range(0, len(corners), step):
            regions = (slide.read_region(corner, 0, (side, side)) for corner in corners[first : first + step])
            tiles = torch.from_numpy(np.array([each.convert("RGB").resize((grid.tile.px,) * 2) for each in regions]))
            labels += fuse(np.stack([network(tiles)[0] for network in networks]), folder.card).labels.tolist()
    seconds = time.perf_counter() - start

    theirs = np.where(tissue_map.states == State.UNKNOWN, len(folder.card.classes), tissue_map.labels)
    agreement = float(np.mean(theirs[classified] == labels))
    cpu = torch.cpu.get_capabilities()
    vnni = bool(cpu.get("avx512_vnni") or cpu.get("avx_vnni"))
    name = f"{cpu['cpu_name']}, {usable_cores()} cores, {'with' if vnni else 'without'} VNNI"
    print(json.dumps({"seconds": seconds, "tiles": len(labels), "agreement": agreement, "cpu": name}))


if __name__ == "__main__":
    main(*sys.argv[1:])
