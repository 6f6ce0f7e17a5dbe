"""`python -m trainer`. Each command imports what it needs, so that `--help` does not wait for PyTorch."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from resight.cli.options import Detector, Device, Fps
from resight.cli.reporting import new_app, run_app
from resight.errors import InputError, ResightError
from resight.vocabulary import DEFAULT_DETECTOR, Kind
from trainer import CHECKPOINT

if TYPE_CHECKING:
    from resight.inference.bundle import Bundle
    from trainer.datasets import Dataset

app = new_app("Train, evaluate, export, validate, adapt and distil Resight's models.")

Datasets = Annotated[
    list[Path] | None,
    typer.Option("--dataset", metavar="DIR", help="A data set's folder. Repeat it for several."),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key: schedule.epochs=5.")
]


def _load(folders: list[Path] | None, *, needed_to: str | None = None) -> list[Dataset]:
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
    overrides: Overrides = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Start from a run, a bundle, or `shipped`.")
    ] = None,
    list_recipes: Annotated[bool, typer.Option("--list", help="Name the built-in recipes.")] = False,
    device: Device = "cpu",
) -> None:
    """Train a model. The same command resumes an interrupted run."""
    from trainer.recipe import load_recipe, recipe_names

    if list_recipes:
        for name in recipe_names():
            print(f"{name}\t{load_recipe(name).description}")
        return
    chosen = load_recipe(recipe, overrides or [])
    datasets = _load(dataset, needed_to="train on")

    from trainer import loop, processes
    from trainer.devices import keep_freed_memory, torch_device
    from trainer.evaluation.results import results_of

    keep_freed_memory()
    run = out or Path("runs", Path(recipe).stem)
    with processes.joined(torch_device(device)) as own:
        model = loop.train(chosen, datasets, run, own, start_from=_folder(start_from) if start_from else None)
        if processes.rank() > 0:
            return
    for each in datasets:
        try:
            print(*results_of(model, each, "development", own))
        except InputError as error:  # the run itself is whole
            print(f"{each.name} development: not scored. {error}")


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A run (in PyTorch), or a bundle or `shipped` (as served).")],
    dataset: Datasets = None,
    part: Annotated[
        Literal["development", "test"], typer.Option(help="Choose on one, report the other.")
    ] = "test",
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Also score k-reciprocal re-ranking, or CBGM.")
    ] = False,
    half_queries: Annotated[bool, typer.Option("--half-queries", help="Ask with upper halves.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write curves and the worst queries.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Score a model by each data set's protocol."""
    from resight.inference.bundle import MANIFEST, Bundle
    from resight.inference.models import Models
    from trainer.devices import keep_freed_memory, torch_device
    from trainer.evaluation.person_search import served_detection_ap
    from trainer.evaluation.report import write_report
    from trainer.evaluation.results import results_of
    from trainer.loading import load_model

    keep_freed_memory()
    datasets, folder = _load(dataset, needed_to="score on"), _folder(model)
    bundle = Bundle.open(folder) if (folder / MANIFEST).exists() else None
    if bundle and bundle.manifest.task == "detector":
        if rerank or half_queries or report:
            raise InputError("A detector's bundle has only a detection AP; evaluate its run for the rest.")
        detector = Models(device).detector(bundle)
        for each in datasets:
            precision = served_detection_ap(detector, each.as_scenes().part(part))
            print(f"{each.name} {part}: detection AP {precision:.1f}")
        return
    scored = Models(device).embedder(bundle).embed if bundle else load_model(folder)
    results = []
    for each in datasets:
        for result in results_of(
            scored, each, part, torch_device(device), rerank=rerank, half_queries=half_queries
        ):
            print(result)
            results.append(result)
    if report:
        write_report(report, folder.resolve().name, results)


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
    compact: Annotated[bool, typer.Option("--compact", help="Store an embedder's weights as int8.")] = False,
    device: Device = "cpu",
) -> None:
    """Make a bundle. An embedder's match thresholds come from the data sets' development parts."""
    from resight.atomic import atomically
    from resight.inference.bundle import Bundle
    from resight.inference.catalog import is_hub_name

    _require_new(out)
    run = Path(model) if Path(model, CHECKPOINT).is_file() else None
    if not (run or Path(model, "config.json").is_file() or is_hub_name(model)):
        raise InputError(
            f"{model} is neither a folder with a run's {CHECKPOINT} or a Hugging Face config.json, nor a "
            "Hugging Face name (owner/model)."
        )
    if not run and (dataset or compact):
        raise InputError("--dataset and --compact are for a run, not for a Hugging Face detector.")
    datasets = _load(dataset, needed_to="calibrate and validate on") if run else []
    with atomically(out) as draft:
        draft.mkdir()
        if run:
            from trainer.export.run import export_run

            export_run(run, draft, datasets, compact=compact)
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
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Compare with this run, not the bundle's own weights.")
    ] = None,
    save: Annotated[
        bool, typer.Option("--record", help="Write the results into the bundle's manifest.")
    ] = False,
    device: Device = "cpu",
) -> None:
    """Compare a bundle's engines with PyTorch. It builds each that the device can run."""
    from resight.inference.bundle import Bundle

    bundle = Bundle.open(_folder(model))
    datasets = _load(dataset, needed_to="compare with --run on" if run else None)
    _validate(bundle, device, datasets, run or bundle.folder, save=save)


@app.command()
def adapt(
    data: Annotated[
        list[Path],
        typer.Option(metavar="DIR", envvar="RESIGHT_DATA", help="A gallery, or each matcher's folder."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new bundle's folder, which must not exist.")],
    kind: Annotated[Kind, typer.Option(help="What to learn; the other kind keeps its embedder.")] = "person",
    start_from: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A bundle or `shipped`; the gallery's own if omitted.")
    ] = None,
    overrides: Overrides = None,
    device: Device = "cpu",
) -> None:
    """Learn a site from its gallery, without labels. The same command resumes an interrupted run."""
    from resight.inference.catalog import find_bundle
    from resight.matcher.spaces import embedders_for
    from trainer.adaptation import site
    from trainer.adaptation.tracks import read_tracks
    from trainer.devices import keep_freed_memory, torch_device

    _require_new(out)
    keep_freed_memory()
    tracks = read_tracks(data, kind)
    bundle = (
        find_bundle(_folder(start_from), "embedder") if start_from else embedders_for(data[0], None)[kind]
    )
    trial = site.adapt(bundle, tracks, kind, out, torch_device(device), overrides or [])
    print(f"On {trial.tracks} held-out tracks, mAP went from {trial.before:.1f} to {trial.after:.1f}.")
    if trial.improved:
        print(f"Wrote {out}. Next: resight reembed --embedder {out} --data DIR (or --server)")
    else:
        print(f"That is no better, so nothing was written; keep {bundle}.")


@app.command()
def distil(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Videos, or folders of frames or of videos.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new bundle's folder, which must not exist.")],
    detector: Detector = None,
    seconds: Annotated[
        float, typer.Option(metavar="N", show_default=False, help="Use only each recording's first seconds.")
    ] = math.inf,
    fps: Fps = None,
    samples: Annotated[int, typer.Option(metavar="N", min=30, help="The most frames to label.")] = 300,
    overrides: Overrides = None,
    device: Device = "cpu",
) -> None:
    """Make a light detector for a site. It learns what --detector finds. The same command resumes."""
    from resight.ingest.recording import Recording, recordings_at

    _require_new(out)
    if not seconds > 0:
        raise InputError(f"--seconds must be above zero, not {seconds:g}.")
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"--fps must be a rate above zero, not {fps:g}.")
    recordings = [Recording(path, fps=fps) for source in sources for path in recordings_at(source)]

    from trainer.devices import keep_freed_memory
    from trainer.distillation import site
    from trainer.distillation.sampling import Footage

    keep_freed_memory()
    footage = Footage(recordings, samples, seconds)
    agreements = site.distil(footage, detector or DEFAULT_DETECTOR, out, device, overrides or [])
    for kind, agreement in agreements.items():
        print(f"{kind}: {agreement}")
    print(f"Wrote {out}. Next: resight index SOURCE --detector {out}")


def _require_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} exists; choose a new folder, since galleries may depend on a bundle.")


def _validate(
    bundle: Bundle, device: str, datasets: list[Dataset], original: Path | None, *, save: bool
) -> None:
    from resight.inference.runtime import runtime_for
    from trainer import validation
    from trainer.devices import torch_device
    from trainer.loading import load_model

    runtime = runtime_for(device)
    comparisons = []
    if datasets and original:
        model = load_model(original)
        validation.require_same_shape(model, bundle)
        comparisons = [validation.comparison_with(model, each, torch_device(device)) for each in datasets]
    results = validation.validate(bundle, runtime, comparisons)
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
