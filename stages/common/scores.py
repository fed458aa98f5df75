"""Each agent is scored once. Its scores carry the fingerprint of all that decided them."""

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.settings import SUPERVISED
from guesswhat.storage.formats import read_json, sha256
from guesswhat.storage.results import played_path
from stages.common.tasks import SCORE, Task, fingerprint


def scorings(params: Params) -> list[Task]:
    """Return a task for each agent, the supervised ones first."""
    agents = *product([SUPERVISED], params.supervised_seeds), *product(params.methods, params.seeds)
    return [Task(SCORE, *agent) for agent in agents]


def score_files(task: Task, folder: Path = paths.EVALUATION) -> tuple[Path, Path]:
    """Return where the agent's scores are, and where its test games are."""
    return folder / "agents" / f"{task.method}-{task.seed}.json", played_path(folder, task.method, task.seed)


def kept_score(task: Task) -> dict[str, Any] | None:
    """Return what `evaluate` holds about this agent, if that is whole and still true."""
    scores, played = score_files(task)
    with suppress(GuessWhatError, FileNotFoundError):
        kept = read_json(scores, "score")
        if (kept["fingerprint"], kept["played_sha256"]) == (fingerprint(task), sha256(played)):
            return kept
    return None
