"""params.yaml, read and checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from guesswhat import settings
from guesswhat.errors import GuessWhatError
from guesswhat.results import SUPERVISED
from guesswhat.schema import Rule, one_of, parse
from guesswhat.yamlfile import read_yaml
from stages import paths

_Device = Annotated[
    str, Rule("auto, cpu, cuda or cuda:N", lambda name: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", name)))
]


@dataclass(frozen=True)
class Params:
    method: settings.Text
    seeds: list[settings.Whole]
    device: _Device
    workers: settings.Whole
    methods: dict[str, settings.MethodSettings]
    data: settings.DataSettings
    download: settings.DownloadSettings
    features: settings.FeatureSettings
    oracle: settings.OracleSettings
    guesser: settings.GuesserSettings
    qgen: settings.QGenSettings
    game: settings.GameSettings
    rl: settings.RLSettings
    evaluate: settings.EvaluateSettings
    report: settings.ReportSettings

    @property
    def features_at_home(self) -> settings.FeatureSettings:
        """`features`, with a path to the weights that holds in a queued experiment too."""
        weights = self.features.weights
        return replace(self.features, weights=weights and str(paths.at_home(weights)))

    @property
    def downloads(self) -> bool:
        """Whether the raw files come from the addresses under `download`."""
        return self.data.source == "guesswhat" and not self.data.path


def load_params(path: Path = paths.PARAMS) -> Params:
    content = read_yaml(path)
    try:
        params = parse(Params, content)
    except GuessWhatError as error:
        faults = str(error).splitlines()
    else:
        faults = list(_conflicts(params))
    if faults:
        raise GuessWhatError("\n".join(f"{path}: {fault}" for fault in faults))
    return params


def _conflicts(params: Params) -> Iterator[str]:
    """Yield the faults that no single value shows."""
    if params.method not in params.methods:
        choices = one_of(params.method, map(str, params.methods))
        yield f"method: {params.method!r} is not allowed; use {choices}"
    if len(set(params.seeds)) < len(params.seeds):
        yield f"seeds: {params.seeds} repeats a seed; list each once"
    for name, method in params.methods.items():
        # The name becomes a folder, a stage, a shell argument and a CSV cell.
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name == SUPERVISED:
            yield f"methods.{name}: use a-z, 0-9, _ and -, a letter first, and not {SUPERVISED}"
        if method.schedule == "dynamic" and method.tau_max < method.tau_min:
            yield f"methods.{name}.tau_max: {method.tau_max} is not allowed; use tau_min or more"
        if method.schedule == "dynamic" and method.tfidf_max <= method.tfidf_min:
            yield f"methods.{name}.tfidf_max: {method.tfidf_max} is not allowed; use more than tfidf_min"
    qgen = params.qgen
    if params.rl.cuda_graph is True and not qgen.has_fixed_shapes:
        yield "rl.cuda_graph: only a seq2seq QGen with one direction plays in fixed shapes; use auto"
    if qgen.model == "lstm" and qgen.decoder != "left-to-right":
        yield f"qgen.decoder: {qgen.decoder} needs qgen.model to be seq2seq"
    if qgen.second_pass and qgen.decoder != "bidirectional":
        yield "qgen.second_pass: applies to the bidirectional decoder alone; use 0"
    if params.evaluate.min_words > params.game.max_words:
        yield f"evaluate.min_words: {params.evaluate.min_words} is not allowed; use game.max_words or less"
    data = params.data
    if data.source == "coco" and not data.path:
        yield "data.path: the source coco needs a folder that holds instances.json and images/"
    if data.source == "demo" and data.path:
        yield "data.path: the source demo reads no folder; use null, or set data.source to guesswhat or coco"
    if data.source != "guesswhat" and data.max_games:
        yield "data.max_games: applies to the source guesswhat alone; use null"
