"""An evaluation, in files and on a terminal."""

from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from wsimap_training.confusion import draw_confusion
from wsimap_training.evaluation.scores import Evaluation
from wsimap_training.files import write_json

EVALUATION, CONFUSION = "evaluation.json", "confusion.png"


def write_evaluation(folder: Path, evaluation: Evaluation) -> None:
    """Neither file names a tile or a slide, so they can travel with a model."""
    title = f"{evaluation.model}: {evaluation.accuracy:.1%} of {evaluation.tiles:,} tiles"
    draw_confusion(folder / CONFUSION, evaluation.confusion, list(evaluation.classes), title)
    write_json(folder / EVALUATION, evaluation)


def show_evaluation(evaluation: Evaluation) -> None:
    figures = [Column(name, justify="right") for name in ("Tiles", "Recall", "Precision", "F1")]
    table = Table("Class", *figures, box=None, pad_edge=False)
    for name, own in evaluation.classes.items():
        shares = ("" if each is None else f"{each:.1%}" for each in (own.recall, own.precision, own.f1))
        if own.tiles or own.precision is not None:
            table.add_row(name, f"{own.tiles:,}", *shares)
    low, high = evaluation.balanced_accuracy_interval
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"{evaluation.model} ({evaluation.runtime}) on {evaluation.tiles:,} tiles\n", table, "", sep="\n")
    print(f"Accuracy           {evaluation.accuracy:.1%}")
    print(f"Balanced accuracy  {evaluation.balanced_accuracy:.1%} (95% interval {low:.1%} to {high:.1%})")
    print(f"Called Unknown     {evaluation.unknown:.1%}")
    if evaluation.calibration_error is not None:
        print(f"Calibration error  {evaluation.calibration_error:.3f}")
    for note in evaluation.notes:
        print(note)
