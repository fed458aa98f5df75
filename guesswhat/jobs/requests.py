"""Say at most how many questions a user's own questioner will be asked for, since each may cost money."""

from collections import Counter

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.data.records import SPLITS, split_sizes
from guesswhat.jobs.survey import Survey
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import PREPARE, Job
from guesswhat.storage.store import OUTPUT


def forecast_requests(survey: Survey) -> list[str]:
    """Return a line for each plug-in under `questioners` that a job which is not done would call."""
    params = survey.params
    sizes = _split_sizes(survey)
    is_known = sizes is not None or params.evaluate.games is not None
    questions = Counter[str]()
    counted_keys = set()
    for job, progress in survey.progress.items():
        name = _questioner_of(job, params)
        if name is None or params.questioners[name].is_planner or progress.state == "done":
            continue
        if progress.attempt:
            if progress.attempt.origin.key in counted_keys:  # two methods start from the same dialogues
                continue
            counted_keys.add(progress.attempt.origin.key)
        if job.kind == "dialogues":
            limit = params.methods[job.method].fine_tuning.games
            is_known = is_known and (sizes is not None or limit is not None)
            questions[name] += _games(sizes, "train", limit) * params.game.max_questions
        else:
            questions[name] += _questions_in_scoring(params, name, sizes)

    if not is_known:
        return [
            f"{name} will be asked for a number of questions that depends on the data. "
            "To learn it, first run `guesswhat run prepare`"
            for name in questions
        ]
    return [f"{name} will be asked for at most {count:,} questions" for name, count in questions.items()]


def _questioner_of(job: Job, params: Params) -> str | None:
    """Return the entry of `questioners` that plays in this job, if one does."""
    if job.kind == "dialogues":
        return params.teacher_of(job.method)
    return job.method if job.kind == "questioner" else None


def _questions_in_scoring(params: Params, name: str, sizes: dict[str, int] | None) -> int:
    """Return the most questions of one seed's scoring: on validation, and in each round of the test games."""
    evaluate = params.evaluate
    test_rounds = 1 + len(evaluate.further_noise(params.game))
    if params.questioners[name].meets_other_oracle:
        test_rounds += 1
    games = _games(sizes, "valid", evaluate.games) + test_rounds * _games(sizes, "test", evaluate.games)
    return games * evaluate.applied_to(params.game).max_questions


def _games(sizes: dict[str, int] | None, split: str, limit: int | None) -> int:
    """Return how many of a split's games are played, or 0 if neither its size nor a limit is known."""
    bounds = [sizes[split] if sizes else None, limit]
    return min((bound for bound in bounds if bound is not None), default=0)


def _split_sizes(survey: Survey) -> dict[str, int] | None:
    """Return the number of games in each split, or None if only preparing the data would tell."""
    prepared = survey.finished.get(PREPARE)
    if prepared:
        summary = read_json(survey.store.result(prepared.key) / OUTPUT / paths.SUMMARY.name, "summary")
        return {split: summary["splits"][split]["games"] for split in SPLITS}
    data = survey.params.data
    if data.source == "demo":
        return {split: scenes * data.games_per_picture for split, scenes in split_sizes(data.scenes).items()}
    return split_sizes(data.max_games) if data.max_games else None
