"""From a trainer to a model's card, weights and graphs."""

import logging

import numpy as np
from safetensors.torch import save

from wsimap.model.card import Card, Fusion, Member, TileSize, TissueClass
from wsimap.model.folder import ModelFolder
from wsimap.model.network import load_network
from wsimap_training.epoch import Epoch
from wsimap_training.fit import Trainer
from wsimap_training.int8.export import save_fusion, save_member
from wsimap_training.progress import Meter

SAMPLE_TILES = 1024  # half to calibrate int8 on, and half to check it

log = logging.getLogger(__name__)


def build(folder: ModelFolder, trainer: Trainer, phase: str) -> None:
    """Every file but the card."""
    members, networks = trainer.recipe.members, []
    meter = Meter(phase, len(members))
    for member in members:
        with meter.step(member.name) as report:
            networks.append(trainer.fit(member, report))
    if folder.card.fusion == "nn":
        with Meter("fusing", 1).step("nn-ensemble") as report:
            save_fusion(trainer.fit_fusion(networks, report).cpu(), folder.fusion_graph)

    epoch = Epoch(trainer.recipe, trainer.tiles, [])  # augmented, so that int8's ranges cover other labs' stains too
    sample = np.stack([epoch[position][0] for position in range(min(len(epoch), SAMPLE_TILES))])
    for member, network in zip(members, networks, strict=True):
        state = network.cpu().half().state_dict()
        folder.weights(member).write_bytes(save({name: values.contiguous() for name, values in state.items()}))
        log.info("%s: %s", member.name, save_member(load_network(folder, member), sample, folder.graph(member)))


def describe(trainer: Trainer, name: str, fusion: Fusion) -> Card:
    data, start = trainer.tiles.data, trainer.start
    story = f"{len(trainer.tiles):,} tiles of {data.name}. {data.source}".strip()
    if start:  # whose makers keep their credit
        story += f" Started from {start.card.name} (licence: {start.card.licence}): {start.card.training_data}"
    return Card(
        name=name,
        description=data.description,
        training_data=story,
        licence=data.licence,
        tile=TileSize.model_validate({"px": data.tile_px, "mpp": data.mpp}),
        classes=tuple(TissueClass.model_validate(each.model_dump(), extra="ignore") for each in data.classes),
        members=tuple(Member.model_validate(each.model_dump(), extra="ignore") for each in trainer.recipe.members),
        fusion=fusion,
        detects_unknown=trainer.recipe.detects_unknown,
    )
