"""Read params.yaml into a `Params` object, and refuse a file whose settings cannot work.

Every command and stage starts with `load_params`. The sections of the file are the dataclasses of
settings.py. schema.py checks each value on its own, and conflicts.py checks the values against each other.

A *method* is one way of training by RL. A *questioner* asks without RL: either the built-in *planner*, which
chooses questions by their expected information gain, or a *plug-in*, which is code of the user's.
"""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from guesswhat.config import paths, settings
from guesswhat.config.conflicts import control_errors, find_conflicts
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import migrate
from guesswhat.config.schema import Rule, one_of, optional, optional_mapping, parse
from guesswhat.config.yamlfile import read_yaml

_Device = Annotated[
    str, Rule("auto, cpu, cuda or cuda:N", lambda name: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", name)))
]
_DEFAULT_GRID = settings.TuneSettings(
    seeds=[1001, 1002], lr=[1e-4, 3e-4, 1e-3, 3e-3], tau=[1.25, 1.5, 2.0], entropy_bonus=[0.003, 0.01, 0.03]
)


@dataclass(frozen=True)
class Params:
    """The whole of params.yaml, with a field for each key at its top level."""

    method: settings.Text  # the name of the method, or of the planner, that is exported to data/agent
    seeds: list[settings.Whole]  # each has its own pretrained models, and a run of each method
    device: _Device
    workers: settings.Whole  # processes that decode pictures for a GPU
    methods: dict[str, settings.MethodSettings]  # the ways of training by RL, by name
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
    questioners: dict[str, settings.QuestionerSettings] = optional_mapping()  # players that need no RL
    tune: settings.TuneSettings = optional(_DEFAULT_GRID)

    def check_entry(self, section: str, name: str) -> None:
        """Raise an error unless the section, `methods` or `questioners`, has an entry with this name."""
        entries = getattr(self, section)
        if name not in entries:
            raise GuessWhatError(f"{name!r} is no entry of `{section}`; use {one_of(name, entries)}")

    def pretraining(self, model: str, seed: int | None) -> settings.PretrainSettings:
        """Return the settings for pretraining one model, with the random seed that it is to use.

        `model` is "oracle", "guesser", "qgen", or "belief" for the Guesser of a method that has
        `guesser: belief`. `seed` is one of `seeds`. With a `seed` of None, the settings are those of a second
        Oracle, which tests how well the agents do with an Oracle that they have never trained with.
        """
        if seed is None:
            return replace(self.oracle, seed=self.oracle.seed + 1)
        section = self.guesser.of_kind("belief") if model == "belief" else getattr(self, model)
        return replace(section, seed=settings.shifted_seed(section.seed, seed))

    @property
    def has_large_models(self) -> bool:
        """Whether the models are as wide as the paper's, which take days on a CPU."""
        papers_hidden_size = settings.QGenSettings.hidden_size
        return self.qgen.hidden_size >= papers_hidden_size

    @property
    def gpus_per_job(self) -> int:
        """How many GPUs to ask Slurm for, for each job."""
        if self.launch.gpus is not None:
            return self.launch.gpus
        wants_gpu = self.device.startswith("cuda") or (self.device == "auto" and self.has_large_models)
        return 1 if wants_gpu else 0

    @property
    def model_plugins(self) -> list[str]:
        """The names of the user's classes that replace the Oracle, QGen or the Guesser."""
        return [*self.oracle.plugins.values(), *self.qgen.plugins.values(), *self.guesser.plugins.values()]

    @property
    def keys_without_effect(self) -> list[str]:
        """The keys of the shared section `rl` that every method overrides in its own section `rl`."""
        keys = []
        for setting in fields(self.rl):
            overrides = [getattr(method.rl, setting.name, None) for method in self.methods.values()]
            if None not in overrides:
                keys.append(f"rl.{setting.name}")
        return keys

    def teacher_of(self, method: str) -> str | None:
        """Return the entry of `questioners` that this method's `start_from` names, if it names one."""
        source = self.methods[method].start_from
        return source if source in self.questioners else None

    @property
    def start_files(self) -> dict[str, str]:
        """By method, the file of games that its `start_from` names, if it names one."""
        return {
            name: method.start_from
            for name, method in self.methods.items()
            if method.start_from and not self.teacher_of(name)
        }

    def is_given_detections(self, questioner: str) -> bool:
        """Return whether this entry of `questioners` is told which objects the detector finds in a picture.

        The entry's key `detections` decides. Without that key, only the planner is told, and only on real
        photos, as opposed to the generated pictures of the source `demo`.
        """
        entry = self.questioners.get(questioner, settings.QuestionerSettings("planner"))
        if entry.detections is not None:
            return entry.detections
        has_photos = self.data.source != "demo" and self.reads_pictures
        return entry.is_planner and has_photos

    @property
    def detector_in_use(self) -> str | None:
        """The name of the object detector, or None if no questioner is given its findings."""
        is_used = any(self.is_given_detections(name) for name in self.questioners)
        return self.features.detector if is_used else None

    @property
    def page(self) -> Path:
        """The HTML page with the whole report, pictures included."""
        if self.report.is_private(self.data.source):
            return paths.REPORTS / "private/index.html"
        return paths.REPORTS / "index.html"

    @property
    def reads_pictures(self) -> bool:
        """Whether the pictures are used at all. With the backbone `none`, QGen plays blind."""
        return self.features.backbone != "none"

    @property
    def downloads(self) -> bool:
        """Whether the raw files come from the addresses under `download`."""
        return self.data.source == "guesswhat" and not self.data.path


def load_params(path: Path = paths.PARAMS) -> Params:
    """Return the settings in this file, or raise one error with a line for each wrong key."""
    return _parse_file(read_yaml(path), path)


def load_stored_params(project: Path) -> Params:
    """Return the settings of a project or a saved study, even if an earlier release wrote them.

    Old keys are migrated in memory, so that stored results open before `guesswhat update` has run.
    """
    path = project / paths.PARAMS
    content = read_yaml(path)
    migrate(content)
    return _parse_file(content, path)


def parse_params(content: dict[str, Any], path: Path = paths.PARAMS) -> Params:
    """Check and return the settings in this content. `path` is only for the error messages.

    Unlike `load_params`, this does not check that each `control_for` names a method. `guesswhat tune` passes
    in content that lists the methods under new names, while `control_for` keeps the old name.
    """
    refuse_old_keys(content, path)
    try:
        params = parse(Params, content)
    except GuessWhatError as error:
        raise error_in(path, str(error).splitlines()) from None
    conflicts = list(find_conflicts(params))
    if conflicts:
        raise error_in(path, conflicts)
    return params


def refuse_old_keys(content: dict[str, Any], path: Path) -> None:
    """Raise an error if the content is from an earlier release, which is so if `migrate` would change it."""
    if migrate(copy.deepcopy(content)):
        raise GuessWhatError(f"{path}: has keys of an earlier release; `guesswhat update` migrates them")


def error_in(path: Path, lines: Iterable[str]) -> GuessWhatError:
    """Return one error that has all these lines, each with the file's name in front."""
    return GuessWhatError("\n".join(f"{path}: {line}" for line in lines))


def _parse_file(content: dict[str, Any], path: Path) -> Params:
    """Parse the content of a user's file, and also check that each `control_for` names another method."""
    params = parse_params(content, path)
    errors = list(control_errors(params))
    if errors:
        raise error_in(path, errors)
    return params
