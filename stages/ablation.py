"""The ablation behind `plus`. It is no stage: it trains many runs, and nothing depends on it."""

import hashlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import click
import torch

from guesswhat.config import paths
from guesswhat.config.params import Params, load_methods, load_params
from guesswhat.config.plugins import source_files
from guesswhat.config.settings import PAPER_METHODS, MethodSettings
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.storage import load_model
from guesswhat.models.oracle import Oracle
from guesswhat.report.markup import markdown_table
from guesswhat.runtime.device import pick_device
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json, sha256, write_json
from guesswhat.studies.ablation import Outcome, ablation_table, try_method
from stages.common.rl_run import starting_point
from stages.common.tasks import Task, fingerprint
from stages.common.wiring import Stage

# What decides an outcome, beside all that decides an RL run.
_OWN = (paths.OTHER_ORACLE, Path("stages/ablation.py"), Path("guesswhat/studies/ablation.py"))


@click.command(cls=Stage)
@click.argument("entries", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(entries: Path) -> None:
    """Train each entry of the YAML file ENTRIES at each of `seeds`, and print a table of validation results.

    Run `dvc repro` first: the mark to reach is the best of the paper's four methods there.
    """
    params, methods = load_params(), load_methods(entries)
    curves = [[Curve.load(paths.run(name, seed)) for seed in params.seeds] for name in PAPER_METHODS]
    target = max(fmean(curve.best["valid_success"] for curve in own) for own in curves)
    cores, kept = torch.get_num_threads(), {seed: outcomes_folder(seed) for seed in params.seeds}
    jobs = max(1, cores // (params.rl.threads or cores))
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        work = zip(*product(methods.values(), params.seeds), strict=True)
        results, outcomes = pool.map(partial(_try, params, kept), *work), dict[str, list[Outcome]]()
        for name in methods:
            outcomes[name] = [next(results) for _ in params.seeds]
            click.echo(f"{name}: {fmean(own['success'] for own in outcomes[name]):.1f}%", err=True)
    click.echo(markdown_table(ablation_table(outcomes, target)))


def outcomes_folder(seed: int) -> Path:
    """Outcomes are kept under a hash of their settings, inputs and code, so that none is trained twice."""
    return paths.PROGRESS / f"{fingerprint(Task('rl', 'reinforce', seed), also=_OWN)}.ablation"


def _try(params: Params, kept: dict[int, Path], method: MethodSettings, seed: int) -> Outcome:
    decisive = repr([method, *map(sha256, source_files(method.plugins.values()))])
    path = kept[seed] / f"{hashlib.sha256(decisive.encode()).hexdigest()[:16]}-{seed}.json"
    if not path.exists():
        torch.set_num_threads(params.rl.threads or torch.get_num_threads())
        device, vocabulary = pick_device(params.device), Vocabulary.load(paths.VOCABULARY)
        players, *games = starting_point(params, method, seed, vocabulary, device)
        other = load_model(Oracle, vocabulary, paths.OTHER_ORACLE).to(device)
        write_json(
            path,
            "ablation",
            try_method(players, other, (games[0], games[1]), method, params.game, params.rl, seed),
        )
    return read_json(path, "ablation")


if __name__ == "__main__":
    main()
