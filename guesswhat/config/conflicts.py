"""Find the settings of params.yaml that are each allowed, but cannot work together.

params.py calls `find_conflicts` after each value has passed its own check. Each function yields a line for
each error, which names the key and says what to do. A *method* is an entry under `methods`, which is trained
by RL. A *questioner* is an entry under `questioners`, which asks without RL, such as the built-in planner.
Each method and each questioner gets a *row* in the report. settings.py defines all the keys.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from guesswhat.config import settings
from guesswhat.config.schema import one_of
from guesswhat.config.settings import SUPERVISED
from guesswhat.config.titles import title

if TYPE_CHECKING:  # params.py imports this module
    from guesswhat.config.params import Params

# `guesswhat run` submits each job with Slurm's sbatch, and then follows it in the queue. These options would
# send the job to another cluster, or change how it is submitted, so `launch.options` must not have them.
_OTHER_CLUSTER_OPTIONS = ("clusters", "cluster", "M")
_UNFOLLOWABLE_OPTIONS = ("array", "chdir", "parsable", "quiet", "test-only", "wait", "wrap")
_AS_MANY_AS_TAU = "list as many values as tune.tau, so that each entry gets as many trials"


def find_conflicts(params: "Params") -> Iterator[str]:
    """Yield a line for each error that is found only by comparing values with each other."""
    yield from _top_level_errors(params)
    yield from _name_errors(params)
    yield from _questioner_errors(params)
    yield from _method_errors(params)
    yield from _learner_errors(params)
    yield from _start_errors(params)
    yield from _report_errors(params)
    yield from _tune_errors(params)
    yield from _launch_errors(params.launch)
    yield from _qgen_errors(params)
    yield from _feature_errors(params.features)
    yield from _data_errors(params.data)


def control_errors(params: "Params") -> Iterator[str]:
    """Yield a line for each `control_for` that does not name another method.

    This is no part of `find_conflicts`, because it must not apply to the settings that `guesswhat tune`
    builds in memory. Those list the methods under new names, while `control_for` keeps the old name.
    """
    for name, method in params.methods.items():
        others = [other for other in params.methods if other != name]
        if method.control_for is None or method.control_for in others:
            continue
        advice = f"use {one_of(method.control_for, others)}, or null" if others else "use null"
        yield f"methods.{name}.control_for: {method.control_for!r} is not allowed; {advice}"


def _has_repeats(values: Sequence[object]) -> bool:
    return len(set(values)) < len(values)


def _top_level_errors(params: "Params") -> Iterator[str]:
    """Check `method`, which chooses the agent that is exported to data/agent, and `seeds`."""
    planners = [name for name, questioner in params.questioners.items() if questioner.is_planner]
    exportable = [*params.methods, *planners]
    if params.method not in exportable:
        choices = one_of(params.method, [str(name) for name in exportable])
        yield f"method: {params.method!r} is not allowed; use {choices}"
    if _has_repeats(params.seeds):
        yield f"seeds: {params.seeds} repeats a seed; list each once"


def _name_errors(params: "Params") -> Iterator[str]:
    """Check the names of methods and questioners, which become folders, stages and shell arguments."""
    for section in ("methods", "questioners"):
        for name in getattr(params, section):
            is_plain = isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)
            if not is_plain or name == SUPERVISED:
                yield f"{section}.{name}: use a-z, 0-9, _ and -, a letter first, and not {SUPERVISED}"


def _questioner_errors(params: "Params") -> Iterator[str]:
    """Check that a questioner can get the object detections that it asks for, and has no method's name."""
    for name, questioner in params.questioners.items():
        if questioner.detections and not params.reads_pictures:
            yield f"questioners.{name}.detections: with features.backbone none, no picture is read; use false"
        if questioner.decoding and questioner.decoding.no_repeats:
            yield f"questioners.{name}.decoding.no_repeats: applies to QGen alone; use false"
        if name in params.methods or name in settings.PAPER_METHODS:
            yield f"questioners.{name}: that is the name of a method; use another"


def _method_errors(params: "Params") -> Iterator[str]:
    """Check each method's temperatures, its correction for sampling off-policy, and its reward baseline."""
    for name, method in params.methods.items():
        if isinstance(method, settings.DynamicSettings):
            if method.tau_max < method.tau_min:
                yield f"methods.{name}.tau_max: {method.tau_max} is not allowed; use tau_min or more"
            if method.tfidf_max <= method.tfidf_min:
                yield f"methods.{name}.tfidf_max: {method.tfidf_max} is not allowed; use more than tfidf_min"
        if method.importance_weight and method.tempered_gradient:
            yield f"methods.{name}.tempered_gradient: importance_weight corrects the same bias; use one"
        temperatures = settings.temperatures(method)
        # The list is empty if the user wrote the schedule. plugin_checks.py checks the baseline in that case.
        if temperatures:
            for error in settings.baseline_errors(method, schedule_plays=len(temperatures)):
                yield f"methods.{name}.{error}"


def _learner_errors(params: "Params") -> Iterator[str]:
    """Refuse the keys that a method's learner would ignore."""
    for name, method in params.methods.items():
        if method.baseline == "critic" and method.learner != "ppo":
            yield f"methods.{name}.baseline: critic needs `learner: ppo`"
        if method.learner != "ppo":
            continue
        if method.loss:
            yield f"methods.{name}.loss: PPO has a loss of its own; write a `learner` plug-in to change it"
        if method.importance_weight:
            yield f"methods.{name}.importance_weight: does not go with PPO; use tempered_gradient"
        if method.freeze == "qgen":
            yield f"methods.{name}.freeze: PPO trains only QGen, so leave `learner` out"


def _start_errors(params: "Params") -> Iterator[str]:
    """Check `start_from`. Whether a file of that name exists is checked later, in checks.py."""
    for name, method in params.methods.items():
        if method.fine_tune and not method.start_from:
            yield f"methods.{name}.fine_tune: needs `start_from`, which names the dialogues to learn from"
        if method.start_from in params.methods:
            yield (
                f"methods.{name}.start_from: {method.start_from} is a method, and not a questioner. "
                "Save its games with guesswhat.score(ask=agent, split='train').save(FILE), and name that file"
            )


def _report_errors(params: "Params") -> Iterator[str]:
    """Check that `report` names only rows that exist, and that no two rows get the same title."""
    rows = [str(name) for name in (SUPERVISED, *params.methods, *params.questioners)]
    shown = params.report.methods or []
    labels = params.report.labels or {}
    for key, names in (("methods", shown), ("labels", labels)):
        for name in names:
            if name not in rows:
                yield f"report.{key}: {name!r} is not allowed; use {one_of(name, rows)}"
    if _has_repeats(shown):
        yield f"report.methods: {shown} repeats an entry; list each once"
    if _has_repeats(params.report.games or []):
        yield f"report.games: {params.report.games} repeats a game; list each once"
    titles = [title(name, labels) for name in rows]
    for name, label in labels.items():
        if titles.count(title(name, labels)) > 1:
            yield f"report.labels.{name}: another row has the name {label!r} too"
    yield from _comparison_errors(params.report.comparisons or [], rows)


def _comparison_errors(comparisons: list[settings.ComparisonSettings], rows: list[str]) -> Iterator[str]:
    """Check that each comparison is of two different rows, and that it is listed once."""
    seen = set()
    for index, comparison in enumerate(comparisons):
        key = f"report.comparisons[{index}]"
        method = comparison.method
        against = comparison.against
        if method not in rows:
            yield f"{key}.method: {method!r} is not allowed; use {one_of(method, rows)}"
        if against not in rows:
            yield f"{key}.against: {against!r} is not allowed; use {one_of(against, rows)}"
        if method == against:
            yield f"{key}: compares {method} with itself; set `against` to another method"
        if comparison.measure == "questions" and comparison.gain:
            yield f"{key}.gain: applies to the measure success alone; leave it out"
        if comparison.measure == "success" and comparison.within:
            yield f"{key}.within: applies to the measure questions alone; leave it out"
        if (method, against, comparison.measure) in seen:
            yield f"{key}: {method} against {against} is there already; list each pair once"
        seen.add((method, against, comparison.measure))


def _tune_errors(params: "Params") -> Iterator[str]:
    """Check that the grid of `guesswhat tune` has no repeats, and treats the methods alike.

    Each learning rate is tried with each `tau` for a tempered method, and with each `entropy_bonus` for a
    method that has such a bonus. The two lists must be equally long, or one method would get more trials.
    """
    grid = params.tune
    lists: dict[str, Sequence[object]] = {
        key: values for key, values in vars(grid).items() if isinstance(values, list)
    }
    for entry, keys in (grid.search or {}).items():
        if entry not in params.methods:
            yield f"tune.search: {entry!r} is not allowed; use {one_of(entry, map(str, params.methods))}"
            continue
        if len(keys) > 1:
            yield f"tune.search.{entry}: name one key, which is searched together with the learning rate"
        for key, searched in keys.items():
            lists[f"search.{entry}.{key}"] = searched
            if key == f"rl.{settings.learning_rate_to_tune(params.methods[entry], params.rl)}":
                yield f"tune.search.{entry}.{key}: tune.lr lists the values of this key; name another"
            if len(searched) != len(grid.tau):
                yield f"tune.search.{entry}.{key}: {_AS_MANY_AS_TAU}"
    for key, values in lists.items():
        if _has_repeats(values):
            yield f"tune.{key}: {values} repeats a value; list each once"
    if len(grid.lr) < 2:
        yield "tune.lr: list two rates or more"
    if len(grid.entropy_bonus) != len(grid.tau):
        yield f"tune.entropy_bonus: {_AS_MANY_AS_TAU}"


def _launch_errors(launch: settings.LaunchSettings) -> Iterator[str]:
    """Refuse the options of sbatch with which `guesswhat run` would lose track of a job."""
    for name in sorted(launch.flags):
        if name in _OTHER_CLUSTER_OPTIONS:
            yield (
                f"launch.options.{name}: jobs on another cluster cannot be followed; "
                "run `guesswhat run` on that cluster's login node"
            )
        elif name in _UNFOLLOWABLE_OPTIONS:
            yield f"launch.options.{name}: `guesswhat run` could not follow such a job; leave it out"


def _qgen_errors(params: "Params") -> Iterator[str]:
    """Check that QGen's model and decoder fit each other, and the ways in which it is trained and scored."""
    qgen = params.qgen
    if params.rl.cuda_graph is True:  # "auto" is no error, since it does without a CUDA graph where it must
        if not qgen.can_be_captured:
            yield "rl.cuda_graph: only a seq2seq QGen with one direction can be captured; use auto"
        if params.rl.backend == "plain":
            yield "rl.cuda_graph: the plain back end cannot be captured; use auto, or set rl.backend to auto"
    if not qgen.is_seq2seq and qgen.decoder != "left-to-right":
        yield f"qgen.decoder: {qgen.decoder} needs qgen.model to be seq2seq or released"
    if qgen.second_pass and qgen.decoder != "bidirectional":
        yield "qgen.second_pass: applies to the bidirectional decoder alone; use 0"
    if params.evaluate.min_words > params.game.max_words:
        yield f"evaluate.min_words: {params.evaluate.min_words} is not allowed; use game.max_words or less"


def _feature_errors(features: settings.FeatureSettings) -> Iterator[str]:
    if features.objects and not features.has_network:
        yield f"features.objects: the backbone {features.backbone} sees no crop; name another, or use false"
    if features.weights and features.backbone == settings.DETECTIONS:
        yield "features.weights: the detector's come from features.detector; use null"


def _data_errors(data: settings.DataSettings) -> Iterator[str]:
    """Check that each key of `data` applies to the chosen source."""
    for key in ("colours", "ordinals"):
        if data.source == "guesswhat" and getattr(data, key):
            yield f"data.{key}: applies to the scripted games of the sources demo and coco; use false"
    if data.source == "coco" and not data.path:
        yield "data.path: the source coco needs a folder that holds an export, or its annotation file"
    if data.source == "demo" and data.path:
        yield "data.path: the source demo reads no folder; use null, or set data.source to guesswhat or coco"
    if data.source != "guesswhat" and data.max_games:
        yield "data.max_games: applies to the source guesswhat alone; use null"
