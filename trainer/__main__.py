"""`python -m trainer`. Each command imports what it needs, so that `--help` does not wait for PyTorch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from resight.cli.options import Device
from resight.cli.reporting import new_app, run_app
from resight.errors import InputError, ResightError
from trainer import CHECKPOINT

if TYPE_CHECKING:
    from resight.inference.bundle import Bundle
    from trainer.datasets.labelled import CropSet

app = new_app("Train, evaluate, export and validate Resight's models.")

Datasets = Annotated[
    list[Path] | None,
    typer.Option("--dataset", metavar="DIR", help="A data set's folder. Repeat it for several."),
]


def _load(folders: list[Path] | None, *, needed_to: str | None = None) -> list[CropSet]:
    from trainer.datasets import load_dataset

    if needed_to and not folders:
        raise InputError(f"Give at least one --dataset DIR to {needed_to}.")
    return [load_dataset(folder) for folder in folders or []]


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help="A recipe's name or TOML file.")] = "dinov2",
    dataset: Datasets = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder; runs/RECIPE if omitted.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key: schedule.epochs=5."),
    ] = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Start from a run, a bundle, or `shipped`.")
    ] = None,
    list_recipes: Annotated[bool, typer.Option("--list", help="Name the built-in recipes.")] = False,
    device: Device = "cpu",
) -> None:
    """Train an embedder. The same command resumes an interrupted run."""
    from trainer.recipe import load_recipe, recipe_names

    if list_recipes:
        for name in recipe_names():
            print(f"{name}\t{load_recipe(name).description}")
        return
    chosen = load_recipe(recipe, overrides or [])
    datasets = _load(dataset, needed_to="train on")

    from trainer import evaluation, loop
    from trainer.devices import torch_device

    run = out or Path("runs", Path(recipe).stem)
    first = _folder(start_from) if start_from else None
    model = loop.train(chosen, datasets, run, torch_device(device), start_from=first)
    embed = evaluation.embed_with(model, torch_device(device))
    for each in datasets:
        print(f"{each.name} development: {evaluation.evaluate(embed, each.development)}")


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A run (in PyTorch), or a bundle or `shipped` (as served).")],
    dataset: Datasets = None,
    part: Annotated[
        Literal["development", "test"], typer.Option(help="Choose on one, report the other.")
    ] = "test",
    device: Device = "cpu",
) -> None:
    """Score an embedder by the standard protocol."""
    from resight.inference.bundle import MANIFEST
    from resight.inference.catalog import find_bundle
    from resight.inference.models import Models
    from trainer import evaluation
    from trainer.devices import torch_device
    from trainer.loading import load_embedder

    datasets, folder = _load(dataset, needed_to="score on"), _folder(model)
    embed: evaluation.Embed
    if (folder / MANIFEST).exists():
        embed = Models(device).embedder(find_bundle(folder, "embedder")).embed
    else:
        embed = evaluation.embed_with(load_embedder(folder), torch_device(device))
    for each in datasets:
        print(f"{each.name} {part}: {evaluation.evaluate(embed, each.part(part))}")


@app.command()
def export(
    model: Annotated[
        str, typer.Argument(help="A run's folder, or a Hugging Face detector's name or folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The bundle's folder, which must not exist.")],
    dataset: Datasets = None,
    check: Annotated[
        bool, typer.Option("--validate/--no-validate", help="Build and check every engine of the device.")
    ] = True,
    device: Device = "cpu",
) -> None:
    """Make a bundle. An embedder's match thresholds come from the data sets' development parts."""
    from resight.atomic import atomically
    from resight.inference.bundle import Bundle

    if out.exists():
        raise InputError(f"{out} exists; choose a new folder, since galleries may depend on a bundle.")
    run = Path(model) if Path(model, CHECKPOINT).is_file() else None
    datasets = _load(dataset, needed_to="set the match threshold on") if run else []
    with atomically(out) as draft:
        draft.mkdir()
        if run:
            from trainer.checkpoint import Checkpoint
            from trainer.export.embedder import export_embedder
            from trainer.loading import load_embedder

            licence = "subject to its training data's terms. " + "; ".join(Checkpoint.load(run).data)
            export_embedder(
                load_embedder(run), draft, name=run.resolve().name, licence=licence, calibration=datasets
            )
        else:
            from trainer.export.detector import export_detector

            export_detector(model, draft)
        if check:
            _validate(Bundle.open(draft), device, datasets, run, save=True)
    print(f"Wrote {Bundle.open(out)} to {out}")


@app.command()
def validate(
    model: Annotated[str, typer.Argument(help="A bundle's folder, or `shipped`.")],
    dataset: Datasets = None,
    save: Annotated[
        bool, typer.Option("--record", help="Write the results into the bundle's manifest.")
    ] = False,
    device: Device = "cpu",
) -> None:
    """Build each engine that the device can run, and compare it with PyTorch."""
    from resight.inference.bundle import Bundle

    bundle = Bundle.open(_folder(model))
    _validate(bundle, device, _load(dataset), bundle.folder, save=save)


def _validate(
    bundle: Bundle, device: str, datasets: list[CropSet], original: Path | None, *, save: bool
) -> None:
    from resight.inference.runtime import runtime_for
    from trainer import validation
    from trainer.devices import torch_device
    from trainer.evaluation import embed_with
    from trainer.loading import load_embedder

    runtime = runtime_for(device)
    reference = embed_with(load_embedder(original), torch_device(device)) if datasets and original else None
    results = validation.validate(bundle, runtime, datasets, reference)
    for precision, (result, faults) in results.items():
        print(f"{precision}: {'passed' if result.passed else 'REFUSED'}", *faults)
        for name, figure in result.figures.items():
            print(f"  {name}: {figure}")
    if save:
        validation.record(bundle, {precision: result for precision, (result, _) in results.items()})
    if not any(result.passed for result, _ in results.values()):
        raise ResightError(f"No engine of {bundle} passed validation on {device}.")


def _folder(model: str) -> Path:
    from resight.inference.catalog import SHIPPED_EMBEDDER

    return SHIPPED_EMBEDDER if model == "shipped" else Path(model)


if __name__ == "__main__":
    run_app(app, "python -m trainer")
