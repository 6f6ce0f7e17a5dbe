"""Turns what a user calls a model (a folder or a Hugging Face name) into a bundle."""

import hashlib
import importlib.util
import logging
import re
import subprocess
import sys
from pathlib import Path

from resight.errors import InputError, ResightError
from resight.inference.bundle import MANIFEST, Bundle, Task
from resight.inference.cache import cache_folder

SHIPPED_EMBEDDER = Path(__file__).parents[1] / "models" / "embedder"
_EXPORT_VERSION = 2  # rises when the trainer makes a better bundle of the same model

log = logging.getLogger(__name__)


def find_bundle(model: str | Path, task: Task) -> Bundle:
    """Opens the model's bundle, first exporting it if the model is in Hugging Face's format."""
    folder = bundle_folder(model, task)
    if folder != Path(model) and not folder.exists():
        _export(str(model), task, folder)
    bundle = Bundle.open(folder)
    if bundle.manifest.task != task:
        raise InputError(
            f"The {task} cannot be {model}: that bundle holds the other model, the {bundle.manifest.task}."
        )
    return bundle


def bundle_folder(model: str | Path, task: Task) -> Path:
    """Where the model's bundle is, or will be once it is exported."""
    path = Path(model)
    if task == "embedder" and not path.is_dir():
        raise InputError(
            f"The embedder {model} is not a bundle's folder; make one with `python -m trainer export`."
        )
    if task == "detector" and (path / "config.json").is_file() and not (path / MANIFEST).exists():
        files = [
            (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(path.glob("*.*"))
        ]
        name = f"{path.resolve().name}-{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}"
    elif path.is_dir():
        return path
    elif is_hub_name(model):
        name = str(model).replace("/", "--")
    else:
        raise InputError(f"The {task} {model} is neither a folder nor a Hugging Face name (owner/model).")
    return cache_folder() / "bundles" / f"{task}-{_EXPORT_VERSION}-{name}"


def is_hub_name(model: str | Path) -> bool:
    """A mistyped path is not one, and so is never sent to Hugging Face."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(model))) and not Path(model).parent.exists()


def _export(model: str, task: Task, folder: Path) -> None:
    from filelock import FileLock

    if importlib.util.find_spec("torch") is None:
        raise ResightError(
            f"Preparing {model} needs PyTorch. Run `python -m trainer export {model} --out DIR` where it "
            f"is installed, then pass --{task} DIR."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists():  # another process made it meanwhile
            return
        log.info("Preparing %s on first use: a download and a minute or two, once.", model)
        # -P: a `trainer` folder in the user's working directory is not ours.
        command = [sys.executable, "-P", "-m", "trainer", "export", model, "--out", str(folder)]
        child = subprocess.run([*command, "--no-validate"], capture_output=True, text=True, check=False)
    if child.returncode:
        last_words = child.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
        raise ResightError(last_words or f"Preparing {model} ended with status {child.returncode}.")
