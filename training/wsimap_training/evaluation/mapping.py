"""Which of a model's classes are right for the tiles in each folder."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from wsimap.errors import WsimapError, refusing
from wsimap.model.card import Card, require_distinct
from wsimap.record import read_settings
from wsimap_training.data.classes import known_classes

LINES = TypeAdapter(dict[str, str | list[str]])
EXAMPLE = '"{}" = "{}"'


def map_folders(folders: Sequence[Path], card: Card, file: Path | None) -> dict[Path, list[int]]:
    """The first class is the folder's own, and any others pass for it. Folders with none are left out."""
    indices = {each.name.casefold(): index for index, each in enumerate(card.answers)}
    aliases = {alias: each.name.casefold() for alias, each in known_classes().items()}
    mapping = {alias: [indices[name]] for alias, name in aliases.items() if name in indices}
    mapping |= {name: [index] for name, index in indices.items()}
    for folder, names in (_read(file, card) if file else {}).items():
        for name in names:
            if name.casefold() not in indices:
                way_out = f"Choose from {', '.join(each.name for each in card.answers)}"
                raise WsimapError(file, f"names {name}, which is not a class of {card.name}", way_out)
        mapping[folder.casefold()] = [indices[name.casefold()] for name in names]
    for each in folders:
        if each.name.casefold() not in mapping:
            line = EXAMPLE.format(each.name, card.classes[0].name)
            way_out = f"Give a --mapping file with a line such as {line}, or with [] to leave it out"
            raise WsimapError(each, f"is not named after a class of {card.name}", way_out)
    if not (mapped := {each: classes for each in folders if (classes := mapping[each.name.casefold()])}):
        raise WsimapError(file, "leaves out every folder", "Give one of them a class")
    return mapped


def _read(file: Path, card: Card) -> dict[str, list[str]]:
    way_out = f"Write a line such as {EXAMPLE.format('FOLDER', card.classes[0].name)} for each folder"
    with refusing(file, "is not a usable mapping", way_out, (OSError, ValueError, RecursionError)):
        lines = LINES.validate_python(tomllib.loads(read_settings(file)))
        require_distinct(lines)
    return {folder: [names] if isinstance(names, str) else names for folder, names in lines.items()}
