"""Where bundles made from Hugging Face models, and compiled engines, are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("RESIGHT_CACHE") or platformdirs.user_cache_path("resight")).expanduser()
