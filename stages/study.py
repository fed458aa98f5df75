"""Compare QGen's decoders: left to right, right to left, and bidirectional. Run `python -m stages.study`.

This script is not a stage of dvc.yaml, because it trains many models and nothing depends on them. It trains
each decoder with each seed, in parallel processes. guesswhat/evaluation/decoder_study.py has the measures.
"""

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
from guesswhat.evaluation.decoder_study import DECODERS, Corpus, DecoderResults, DecoderStudy, text_corpus
from guesswhat.jobs.attempt import log_to_terminal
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
    params.check_entry("methods", params.method)  # the study runs RL, so `method` must be an RL method
    if not dialogues:
        _check_pretrained_models(params)
    _load_corpus(params, dialogues)  # so that a bad file is refused before any process starts
    if dialogues:
        description = f"the dialogues of {dialogues.name}"
    else:
        description = describe_data(read_json(paths.SUMMARY, "summary"), params.data.label)

    cores = torch.get_num_threads()
    threads_per_process = params.rl.threads or cores
    processes = max(1, cores // threads_per_process)
    context = multiprocessing.get_context("spawn")  # a forked process cannot safely use CUDA
    with ProcessPoolExecutor(processes, context, initializer=log_to_terminal) as pool:
        measure = partial(_measure, params=params, dialogues=dialogues, epochs=epochs, beam=beam)
        results = list(pool.map(measure, product(DECODERS, params.seeds)))
    click.echo(write_summary(results, description, epochs, out))
    click.echo(f"The study is in {out}")


def _check_pretrained_models(params: Params) -> None:
    """Refuse to start unless every seed has pretrained models that fit the present settings."""
    if not all((paths.models_folder(seed) / "qgen").is_dir() for seed in params.seeds):
        raise GuessWhatError("name a file of dialogues, or run `dvc repro oracle guesser qgen` first")
    for seed in params.seeds:
        Project.open(Path()).model_folders(SUPERVISED, seed)  # called only for its error on stale models


def _load_corpus(params: Params, dialogues: Path | None) -> Corpus:
    """Load the file of dialogues if one was named, and otherwise the project's games."""
    if dialogues:
        return text_corpus(dialogues, params.data.min_word_count)
    project = Project.open(Path())
    train, valid, test = (
        Games.load(project.games, split, project.vocabulary, project.crops) for split in SPLITS
    )
    return Corpus(train, valid, test, project.vocabulary, project.features)


def _measure(
    decoder_and_seed: tuple[str, int], params: Params, dialogues: Path | None, epochs: int, beam: int
) -> DecoderResults:
    """Train and measure one decoder with one seed. This runs in a worker process."""
    decoder, seed = decoder_and_seed
    set_threads(params.rl.threads)
    search = Search.of(params.evaluate, params.game)
    study = DecoderStudy(
        corpus=_load_corpus(params, dialogues),
        qgen=params.qgen,
        epochs=epochs,
        searches=[search._replace(beam=width) for width in sorted({1, beam})],  # a beam of 1 is greedy
        rules=params.game,
        method=params.methods[params.method],
        rl=params.rl,
        device=pick_device(params.device, params.has_large_models),
    )
    # A file of dialogues has no pictures, so no game can be played on it.
    pretrained = None if dialogues else Project.open(Path()).players(SUPERVISED, seed)
    return study.run(decoder, seed, pretrained)


if __name__ == "__main__":
    main()
