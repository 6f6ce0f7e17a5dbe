"""From an ONNX file to a bundle that is known to run."""

import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx

from resight.atomic import atomically
from resight.errors import InputError
from resight.importing.batching import with_free_batch
from resight.importing.candidate import Candidate
from resight.importing.detector_check import check_detector
from resight.importing.embedder_check import check_embedder
from resight.importing.layouts import LAYOUTS, Probe, Reading, other_readings
from resight.importing.options import Encoding, ImportOptions
from resight.importing.reference import Reference
from resight.importing.source import Source, read_source
from resight.importing.wrapping import wrap
from resight.inference.bundle import GRAPH, TEST_VECTORS, Bundle, Manifest, Preprocessing
from resight.inference.detection import MAX_SIDE, STRIDE
from resight.inference.engine import open_engine
from resight.inference.fitting import stretched
from resight.inference.runtime import runtime_for
from resight.likeness import USUAL_THRESHOLD, Strangers, without_colour
from resight.samples import TEST_EVERY, sample_crops, sample_frames, sample_subjects
from resight.vocabulary import Kind

log = logging.getLogger(__name__)


def import_model(path: Path, folder: Path, options: ImportOptions) -> Bundle:
    """Writes the bundle into `folder`, whole or not at all."""
    _check_options(options)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already there; remove it, or choose another --out.")
    folder = folder.resolve()
    source = read_source(path)
    probe = _probe(source, options)
    others = other_readings(probe, options.layout)
    try:
        reading = LAYOUTS[options.layout](probe)
    except InputError as error:
        hint = f" Its outputs would fit --layout {' or '.join(others)}." if others else ""
        raise InputError(f"{error}{hint}") from error
    candidate = Candidate(source, reading, _encoding(source, reading, options))
    log.info("Reading %s as %s, with %s.", path.name, reading.variant, candidate.encoding)
    if options.check and reading.classes:
        check_detector(candidate, next(iter(reading.classes.places)), others)
    elif options.check:
        check_embedder(candidate, options.kind or "person")
    thresholds = _thresholds(candidate, options)
    pictures, _ = candidate.fit(sample_frames()[::TEST_EVERY] if reading.classes else sample_crops())
    expected = candidate.reference.run(pictures)
    freed = with_free_batch(candidate.model, pictures, expected) if source.batch else None
    manifest = Manifest(
        task="detector" if reading.classes else "embedder",
        name=options.name or path.stem,
        licence=options.licence or source.metadata.get("license", "that of the model it was imported from"),
        preprocessing=reading.preprocessing,
        fixed_batch=None if freed else source.batch,
        thresholds=thresholds,
        strangers={kind: _strangers(candidate, kind) for kind in thresholds if not reading.classes},
        classes=reading.classes.names if reading.classes else {},
    )
    with tempfile.TemporaryDirectory() as scratch:  # so that a refusal makes no parent folders either
        onnx.save(freed or candidate.model, Path(scratch, GRAPH))
        np.savez_compressed(Path(scratch, TEST_VECTORS), allow_pickle=False, pictures=pictures, **expected)
        bundle = Bundle.seal(Path(scratch), manifest)
        open_engine(bundle, runtime_for("cpu"), "fp32")
        with atomically(folder) as draft:
            draft.mkdir()
            for name in bundle.files:
                shutil.copyfile(bundle.folder / name, draft / name)
    return Bundle.open(folder)


def _check_options(options: ImportOptions) -> None:
    if options.layout == "torchreid":
        if options.classes is not None or options.threshold is not None:
            raise InputError("--classes and --threshold are for detectors; an embedder takes --kind.")
    elif options.kind:
        raise InputError("--kind is for embedders; a detector's kinds follow from its --classes.")
    if options.threshold is not None and not 0 < options.threshold < 1:
        raise InputError(f"--threshold must lie between 0 and 1, and {options.threshold} does not.")


def _probe(source: Source, options: ImportOptions) -> Probe:
    """Runs the model once, since a file need not declare the shapes of its outputs."""
    height, width = _size(source, options)
    pictures = stretched(sample_frames()[-1:] * (source.batch or 1), height, width)
    model = wrap(source, Encoding("rgb", "0-1"), Preprocessing(height, width), None)
    outputs = Reference(model).run_batch(pictures)
    any_size = not (options.size or source.height or source.width)
    return Probe(outputs, height, width, any_size, options.classes, source.metadata)


def _encoding(source: Source, reading: Reading, options: ImportOptions) -> Encoding:
    takes_bytes = source.pictures.type.tensor_type.elem_type == onnx.TensorProto.UINT8
    scale = options.scale or ("0-255" if takes_bytes else reading.encoding.scale)
    return Encoding(options.channels or reading.encoding.channels, scale)


def _size(source: Source, options: ImportOptions) -> tuple[int, int]:
    embedder = options.layout == "torchreid"
    wanted = options.size or ((256, 128) if embedder else (640, 640))
    height, width = source.height or wanted[0], source.width or wanted[1]
    if options.size and options.size != (height, width):
        raise InputError(f"The file fixes the model's size at {height}x{width}; leave --size out.")
    step = 1 if embedder or source.height else STRIDE
    if options.size and not all(0 < side <= MAX_SIDE and side % step == 0 for side in options.size):
        multiple = f", and a multiple of {step}" * (step > 1)
        raise InputError(f"Each side of --size must be from {step} to {MAX_SIDE}{multiple}.")
    return height, width


def _thresholds(candidate: Candidate, options: ImportOptions) -> dict[Kind, float]:
    reading = candidate.reading
    if reading.classes and reading.thresholds:
        return {kind: options.threshold or reading.thresholds[kind] for kind in reading.classes.places}
    return {options.kind or "person": USUAL_THRESHOLD}


def _strangers(candidate: Candidate, kind: Kind) -> Strangers:
    """From the samples, for want of a data set."""
    subjects = sample_subjects(kind)
    crops = [subject.crop for subject in subjects]
    colour, grey = candidate.embed(crops), candidate.embed([*map(without_colour, crops)])
    return Strangers.measure(colour, grey, [subject.identity for subject in subjects]).before_a_new_camera()
