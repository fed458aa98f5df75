"""The study of QGen's decoders. It is no stage: it trains many models, and nothing depends on it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import click
import torch

from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.config.settings import SUPERVISED
from guesswhat.data.published import describe_data
from guesswhat.data.records import SPLITS
from guesswhat.data.tensors import Games
from guesswhat.device import pick_device, set_threads
from guesswhat.evaluation.decoder_study import DECODERS, Corpus, Measured, Study, text_corpus
from guesswhat.jobs.attempt import show_progress
from guesswhat.jobs.stage import Stage
from guesswhat.models.beam_search import Search
from guesswhat.report.decoder_study import write_summary
from guesswhat.storage.formats import read_json


@click.command(cls=Stage)
@click.argument("dialogues", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--epochs", type=click.IntRange(3), default=30, show_default=True, help="For each decoder.")
@click.option("--beam", type=click.IntRange(1), default=4, show_default=True, help="Measured beside 1.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default="reports/decoders", show_default=True
)
def main(dialogues: Path | None, epochs: int, beam: int, out: Path) -> None:
    """Compare the decoders at each of `seeds`, with the sizes in params.yaml.

    DIALOGUES is a JSON-lines file, gzipped or not, with `qas` on each line. Without it the study uses the
    project's games, and also plays them before and after RL by `method`.
    """
    params = load_params()
    params.check_entry("methods", params.method)
    if not dialogues and not all((paths.models(seed) / "qgen").is_dir() for seed in params.seeds):
        raise GuessWhatError("name a file of dialogues, or run `dvc repro oracle guesser qgen` first")
    for seed in () if dialogues else params.seeds:
        Project.open(Path()).model_folders(SUPERVISED, seed)  # refuses stale models before any work
    _corpus(params, dialogues)  # a bad file is refused before any process starts
    data = (
        f"the dialogues of {dialogues.name}"
        if dialogues
        else describe_data(read_json(paths.SUMMARY, "summary"), params.data.label)
    )
    cores = torch.get_num_threads()
    jobs = max(1, cores // (params.rl.threads or cores))
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), show_progress) as pool:
        work = zip(*product(DECODERS, params.seeds), strict=True)
        results = list(pool.map(partial(_measure, params, dialogues, epochs, beam), *work))
    click.echo(write_summary(results, data, epochs, out))
    click.echo(f"The study is in {out}")


def _corpus(params: Params, dialogues: Path | None) -> Corpus:
    if dialogues:
        return text_corpus(dialogues, params.data.min_word_count)
    project = Project.open(Path())
    train, valid, test = (
        Games.load(project.games, split, project.vocabulary, project.crops) for split in SPLITS
    )
    return Corpus(train, valid, test, project.vocabulary, project.features)


def _measure(
    params: Params, dialogues: Path | None, epochs: int, beam: int, decoder: str, seed: int
) -> Measured:
    set_threads(params.rl.threads)
    corpus, search = _corpus(params, dialogues), Search.of(params.evaluate, params.game)
    searches = [search._replace(beam=width) for width in sorted({1, beam})]
    playing = params.game, params.methods[params.method], params.rl
    others = None if dialogues else Project.open(Path()).players(SUPERVISED, seed)
    return Study(
        corpus, params.qgen, epochs, searches, *playing, pick_device(params.device, params.is_large)
    ).run(decoder, seed, others)


if __name__ == "__main__":
    main()
