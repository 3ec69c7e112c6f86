"""Where datasets and cached features are kept. Unlike the registry, it may enter a job's key."""

import os
from pathlib import Path


def data_folder(data_dir: str | Path | None = None) -> Path:
    if chosen := data_dir or os.environ.get("BIASBOUND_DATA"):
        return Path(chosen).expanduser()
    import pooch

    return Path(pooch.os_cache("biasbound"))
