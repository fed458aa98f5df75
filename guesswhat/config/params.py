"""params.yaml, read and checked."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from guesswhat.config import paths, settings
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import migrate
from guesswhat.config.schema import Rule, one_of, optional, optional_mapping, parse
from guesswhat.config.settings import SUPERVISED
from guesswhat.config.titles import title
from guesswhat.config.yamlfile import read_yaml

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
    launch: settings.LaunchSettings = optional(settings.LaunchSettings())
    questioners: dict[str, settings.QuestionerSettings] = optional_mapping()
    tune: settings.TuneSettings = optional(
        settings.TuneSettings([1001, 1002], [1e-4, 3e-4, 1e-3, 3e-3], [1.25, 1.5, 2.0], [0.003, 0.01, 0.03])
    )

    def check_entry(self, section: str, name: str) -> None:
        if name not in (entries := getattr(self, section)):
            raise GuessWhatError(f"{name!r} is no entry of `{section}`; use {one_of(name, entries)}")

    def pretraining(self, model: str, seed: int | None) -> settings.PretrainSettings:
        """Return the settings of one seed's `oracle`, `guesser`, `belief` or `qgen`, or of `other_oracle`."""
        if seed is None:
            return replace(self.oracle, seed=self.oracle.seed + 1)
        section = self.guesser.of_kind("belief") if model == "belief" else getattr(self, model)
        return replace(section, seed=settings.shifted(section.seed, seed))

    @property
    def is_large(self) -> bool:
        """Whether the models are as wide as the paper's, which take days on a CPU."""
        return self.qgen.hidden_size >= settings.QGenSettings.hidden_size

    @property
    def gpus_a_job(self) -> int:
        """How many GPUs to ask Slurm for."""
        wants_one = self.device.startswith("cuda") or (self.device == "auto" and self.is_large)
        return int(wants_one) if self.launch.gpus is None else self.launch.gpus

    @property
    def model_plugins(self) -> list[str]:
        return [name for model in (self.oracle, self.qgen, self.guesser) for name in model.plugins.values()]

    @property
    def keys_without_effect(self) -> list[str]:
        """The keys of `rl` that every entry of `methods` overrides."""
        overrides = [method.rl for method in self.methods.values()]
        names = [
            name for name in vars(self.rl) if all(getattr(rl, name, None) is not None for rl in overrides)
        ]
        return [f"rl.{name}" for name in names]

    def is_given_detections(self, questioner: str) -> bool:
        """Unless its entry says otherwise, the planner is, wherever there are photos."""
        own = self.questioners.get(questioner, settings.QuestionerSettings("planner"))
        has_photos = self.data.source != "demo" and self.reads_pictures
        return own.is_planner and has_photos if own.detections is None else own.detections

    @property
    def detector_in_use(self) -> str | None:
        """The detector whose findings a questioner is given, if any is."""
        return self.features.detector if any(map(self.is_given_detections, self.questioners)) else None

    @property
    def page(self) -> Path:
        """That which has the whole report."""
        return paths.REPORTS / ("private" if self.report.is_private(self.data.source) else "") / "index.html"

    @property
    def reads_pictures(self) -> bool:
        return self.features.backbone != "none"

    @property
    def downloads(self) -> bool:
        """Whether the raw files come from the addresses under `download`."""
        return self.data.source == "guesswhat" and not self.data.path


def load_params(path: Path = paths.PARAMS) -> Params:
    return parse_params(read_yaml(path), path)


def load_stored_params(project: Path) -> Params:
    """Read the settings that go with stored results, which open before `guesswhat update` has run."""
    migrate(content := read_yaml(project / paths.PARAMS))
    return parse_params(content, project / paths.PARAMS)


def parse_params(content: dict[str, Any], path: Path = paths.PARAMS) -> Params:
    refuse_old_keys(content, path)
    try:
        params = parse(Params, content)
    except GuessWhatError as error:
        faults = str(error).splitlines()
    else:
        faults = list(_conflicts(params))
    if faults:
        raise GuessWhatError("\n".join(f"{path}: {fault}" for fault in faults))
    return params


def refuse_old_keys(content: dict[str, Any], path: Path) -> None:
    if migrate(copy.deepcopy(content)):
        raise GuessWhatError(f"{path}: has keys of an earlier release; `guesswhat update` migrates them")


def _conflicts(params: Params) -> Iterator[str]:
    """Yield the faults that no single value shows."""
    exportable = [*params.methods, *(name for name, own in params.questioners.items() if own.is_planner)]
    if params.method not in exportable:
        choices = one_of(params.method, map(str, exportable))
        yield f"method: {params.method!r} is not allowed; use {choices}"
    if len(set(params.seeds)) < len(params.seeds):
        yield f"seeds: {params.seeds} repeats a seed; list each once"
    for section in ("methods", "questioners"):
        for name in getattr(params, section):  # it becomes a folder, a stage, a shell argument and a CSV cell
            if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name == SUPERVISED:
                yield f"{section}.{name}: use a-z, 0-9, _ and -, a letter first, and not {SUPERVISED}"
    for name, player in params.questioners.items():
        if player.detections and not params.reads_pictures:
            yield f"questioners.{name}.detections: with features.backbone none, no picture is read; use false"
        if name in params.methods or name in settings.PAPER_METHODS:
            yield f"questioners.{name}: that is the name of a method; use another"
    for name, method in params.methods.items():
        if isinstance(method, settings.DynamicSettings) and method.tau_max < method.tau_min:
            yield f"methods.{name}.tau_max: {method.tau_max} is not allowed; use tau_min or more"
        if isinstance(method, settings.DynamicSettings) and method.tfidf_max <= method.tfidf_min:
            yield f"methods.{name}.tfidf_max: {method.tfidf_max} is not allowed; use more than tfidf_min"
        if method.importance_weight and method.tempered_gradient:
            yield f"methods.{name}.tempered_gradient: importance_weight corrects the same bias; use one"
        if taus := settings.temperatures(method):
            yield from (f"methods.{name}.{fault}" for fault in settings.plays_fault(method, len(taus)))
    yield from _report_faults(params)
    for key, values in vars(params.tune).items():
        if len(set(values)) < len(values):
            yield f"tune.{key}: {values} repeats a value; list each once"
    if len(params.tune.lr) < 2:
        yield "tune.lr: list two rates or more"
    if len(params.tune.entropy_bonus) != len(params.tune.tau):
        yield "tune.entropy_bonus: list as many values as tune.tau, so that each entry gets as many trials"
    for name in sorted(params.launch.flags.keys() & settings.REFUSED_OPTIONS.keys()):
        yield f"launch.options.{name}: {settings.REFUSED_OPTIONS[name]}"
    qgen = params.qgen
    if params.rl.cuda_graph is True and not qgen.can_be_captured:
        yield "rl.cuda_graph: only a seq2seq QGen with one direction can be captured; use auto"
    if params.rl.cuda_graph is True and params.rl.backend == "plain":
        yield "rl.cuda_graph: the plain back end cannot be captured; use auto, or set rl.backend to auto"
    if not qgen.is_seq2seq and qgen.decoder != "left-to-right":
        yield f"qgen.decoder: {qgen.decoder} needs qgen.model to be seq2seq or released"
    if qgen.second_pass and qgen.decoder != "bidirectional":
        yield "qgen.second_pass: applies to the bidirectional decoder alone; use 0"
    if params.evaluate.min_words > params.game.max_words:
        yield f"evaluate.min_words: {params.evaluate.min_words} is not allowed; use game.max_words or less"
    data, features = params.data, params.features
    if features.objects and not features.has_network:
        yield f"features.objects: the backbone {features.backbone} sees no crop; name another, or use false"
    if features.weights and features.backbone == settings.DETECTIONS:
        yield "features.weights: the detector's come from features.detector; use null"
    for key in ("colours", "ordinals"):
        if data.source == "guesswhat" and getattr(data, key):
            yield f"data.{key}: applies to the scripted games of the sources demo and coco; use false"
    if data.source == "coco" and not data.path:
        yield "data.path: the source coco needs a folder that holds an export, or its annotation file"
    if data.source == "demo" and data.path:
        yield "data.path: the source demo reads no folder; use null, or set data.source to guesswhat or coco"
    if data.source != "guesswhat" and data.max_games:
        yield "data.max_games: applies to the source guesswhat alone; use null"


def _report_faults(params: Params) -> Iterator[str]:
    known, seen = [SUPERVISED, *map(str, (*params.methods, *params.questioners))], set()
    shown, labels = params.report.methods or [], params.report.labels or {}
    for key, names in (("methods", shown), ("labels", labels)):
        yield from (
            f"report.{key}: {own!r} is not allowed; use {one_of(own, known)}"
            for own in names
            if own not in known
        )
    if len(set(shown)) < len(shown):
        yield f"report.methods: {shown} repeats an entry; list each once"
    titles = [title(name, labels) for name in known]
    for name in (name for name in labels if titles.count(title(name, labels)) > 1):
        yield f"report.labels.{name}: another row has the name {labels[name]!r} too"
    for number, each in enumerate(params.report.comparisons or []):
        where, pair = f"report.comparisons[{number}]", (each.method, each.against)
        for key, name in zip(("method", "against"), pair, strict=True):
            if name not in known:
                yield f"{where}.{key}: {name!r} is not allowed; use {one_of(name, known)}"
        if each.method == each.against:
            yield f"{where}: compares {each.method} with itself; set `against` to another method"
        if each.measure == "questions" and each.gain:
            yield f"{where}.gain: applies to the measure success alone; leave it out"
        if each.measure == "success" and each.within:
            yield f"{where}.within: applies to the measure questions alone; leave it out"
        if (pair, each.measure) in seen:
            yield f"{where}: {each.method} against {each.against} is there already; list each pair once"
        seen.add((pair, each.measure))
