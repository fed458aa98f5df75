"""Where the launcher leaves a finished run for its `rl` stage to adopt."""

import hashlib
from pathlib import Path

from guesswhat.formats import sha256
from guesswhat.yamlfile import read_yaml
from stages import paths
from stages.params import Params


def launched_path(params: Params, method: str, seed: int) -> Path:
    """Name the folder after all that the stage depends on, so that no other run can be taken for this one."""
    deps = [Path(dep) for dep in read_yaml(paths.GRAPH)["stages"]["rl"]["deps"]]
    files = sorted(file for dep in deps for file in (dep, *dep.rglob("*")) if file.is_file())
    decisive = params.methods[method], params.game, params.rl, [(f.as_posix(), sha256(f)) for f in files]
    return paths.LAUNCHED / f"{method}-{seed}-{hashlib.sha256(repr(decisive).encode()).hexdigest()[:16]}"
