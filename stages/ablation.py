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

from guesswhat.curve import Curve
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.errors import GuessWhatError
from guesswhat.formats import read_json, write_json
from guesswhat.models.oracle import Oracle
from guesswhat.models.storage import load_model
from guesswhat.report.markup import markdown_table
from guesswhat.schema import parse
from guesswhat.settings import MethodSettings
from guesswhat.study.ablation import Outcome, ablation_table, try_method
from guesswhat.yamlfile import read_yaml
from stages import paths
from stages.params import Params, load_params
from stages.progress import progress_folder
from stages.rl_run import starting_point
from stages.wiring import Stage

_PAPERS = ("reinforce", "single", "parallel", "dynamic")


@click.command(cls=Stage)
@click.argument("entries", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(entries: Path) -> None:
    """Train each entry of the YAML file ENTRIES at each of `seeds`, and print a table of validation results.

    Run `dvc repro` first: the mark to reach is the best of the paper's four methods there.
    """
    params, content = load_params(), read_yaml(entries)
    try:
        methods = parse(dict[str, MethodSettings], content)
    except GuessWhatError as error:
        raise GuessWhatError(f"{entries}: {error}") from error
    curves = [[Curve.load(paths.run(name, seed)) for seed in params.seeds] for name in _PAPERS]
    target = max(fmean(curve.best["valid_success"] for curve in own) for own in curves)
    cores, kept = torch.get_num_threads(), progress_folder("rl", _PAPERS[0], 0).with_suffix(".ablation")
    jobs = max(1, cores // (params.rl.threads or cores))
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        work = zip(*product(methods.values(), params.seeds), strict=True)
        results, outcomes = pool.map(partial(_try, params, kept), *work), dict[str, list[Outcome]]()
        for name in methods:
            outcomes[name] = [next(results) for _ in params.seeds]
            click.echo(f"{name}: {fmean(own['success'] for own in outcomes[name]):.1f}%", err=True)
    click.echo(markdown_table(ablation_table(outcomes, target)))


def _try(params: Params, kept: Path, method: MethodSettings, seed: int) -> Outcome:
    """Outcomes are kept under the name of RL's settings, inputs and code, so that none is found twice."""
    path = kept / f"{hashlib.sha256(repr(method).encode()).hexdigest()[:16]}-{seed}.json"
    if not path.exists():
        torch.set_num_threads(params.rl.threads or torch.get_num_threads())
        device, vocabulary = pick_device(params.device), Vocabulary.load(paths.VOCABULARY)
        players, *games = starting_point(method, vocabulary, device)
        other = load_model(Oracle, vocabulary, paths.OTHER_ORACLE).to(device)
        write_json(
            path,
            "ablation",
            try_method(players, other, (games[0], games[1]), method, params.game, params.rl, seed),
        )
    return read_json(path, "ablation")


if __name__ == "__main__":
    main()
