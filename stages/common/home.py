"""Find the user's own files. A queued experiment runs in a copy of the project, which lacks them."""

import os
from dataclasses import replace
from pathlib import Path

from guesswhat.config.settings import FeatureSettings


def at_home(path: str | Path = ".") -> Path:
    """Return the path as it is in the user's own project."""
    home = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    return home / path if home in Path.cwd().parents else Path(path)


def with_weights_at_home(features: FeatureSettings) -> FeatureSettings:
    return replace(features, weights=features.weights and str(at_home(features.weights)))
