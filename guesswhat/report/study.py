"""A study's runs and settings: all that Table 1, the checks and the verdicts on success are made from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from guesswhat.config.params import Params
from guesswhat.config.settings import (
    PAPER_METHODS,
    SUPERVISED,
    MethodSettings,
    OptimizerSettings,
    QuestionerSettings,
    ReportSettings,
)
from guesswhat.config.titles import title
from guesswhat.data.detections import Detections
from guesswhat.evaluation.controls import find_reruns, find_untempered_reruns, without_tempering
from guesswhat.evaluation.tuning import Tuning, tuning_of
from guesswhat.storage.curve import Curve
from guesswhat.storage.results import Results, Run, by_method


@dataclass(kw_only=True)
class Study:
    results: Results
    rl: dict[tuple[str, int], Curve]  # by method and seed
    data: str  # in words
    source: str
    is_real_set: bool
    methods: dict[str, MethodSettings]
    questioners: dict[str, QuestionerSettings] = field(default_factory=dict)
    settings: ReportSettings = field(default_factory=ReportSettings)
    tuning: dict[str, Tuning] = field(default_factory=dict)
    tempering: bool = True  # rl.tempering
    max_words: int = 12
    max_questions: int = 8
    oracle_noise: float = 0.0  # game.oracle_noise
    chance: dict[str, float] = field(default_factory=dict)  # by split
    copies: Counter[str] = field(default_factory=Counter)  # of pictures, within and across the splits
    detected: Detections = field(default_factory=Detections)
    given_detections: list[str] = field(default_factory=list)  # the questioners that are
    has_coco_pictures: bool = False

    @staticmethod
    def settings_in(params: Params, inputs: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Return the fields that params.yaml decides. `tuning_of` explains `inputs`."""
        return {
            "methods": params.methods,
            "questioners": params.questioners,
            "settings": params.report,
            "tuning": tuning_of(params, inputs),
            "tempering": params.rl.tempering,
            "max_words": params.game.max_words,
            "max_questions": params.evaluate.applied_to(params.game).max_questions,
            "oracle_noise": params.game.oracle_noise,
            "given_detections": list(filter(params.is_given_detections, params.questioners)),
        }

    def title(self, name: str) -> str:
        return title(name, self.settings.labels)

    @property
    def runs(self) -> dict[str, list[Run]]:
        return by_method(self.results.runs)

    @property
    def shown(self) -> dict[str, list[Run]]:
        """The runs of the rows and curves, in their order."""
        runs = self.runs
        chosen = [name for name in self.settings.methods or () if name not in self.results.left_out]
        return {name: runs[name] for name in chosen or runs}

    @property
    def distinct(self) -> dict[str, list[Run]]:
        """The same without REINFORCE's reruns, which would only crowd a plot, unless they are asked for."""
        hidden = [] if self.settings.methods else self.reruns
        return {name: runs for name, runs in self.shown.items() if name not in hidden}

    @property
    def seeds(self) -> int:
        return len(self.runs[SUPERVISED])

    @property
    def tuned(self) -> list[str]:
        """The entries that are as `guesswhat tune` left them."""
        return [name for name, own in self.tuning.items() if own.holds]

    @property
    def alike(self) -> dict[str, MethodSettings]:
        """The entries, with one stand-in for all the rates that were tuned with the same number of trials.

        A control that was tuned as its method was is then found, whichever rate each ended with.
        """
        found = dict(self.methods)
        for name in self.tuned:
            own = replace(found[name].rl or OptimizerSettings(), **{self.tuning[name].rate_key: None})
            if own.lr == 0:
                continue  # a stand-in would hide that its QGen is frozen
            found[name] = replace(found[name], rl=replace(own, lr=-self.tuning[name].record.trials))
        return found

    @property
    def reruns(self) -> list[str]:
        return find_reruns(self.methods)

    @property
    def untempered_reruns(self) -> list[str]:
        return [] if self.tempering else find_untempered_reruns(self.methods)

    @property
    def differ_by_luck(self) -> list[str]:
        """The entries that differ from REINFORCE in their random numbers alone."""
        if self.tempering:
            return self.reruns
        return find_reruns({name: without_tempering(own) for name, own in self.methods.items()})

    @property
    def beyond(self) -> list[str]:
        """The methods that use an idea which the paper lacks."""
        return [name for name, method in self.methods.items() if method.is_beyond_paper]

    @property
    def papers(self) -> list[str]:
        """Those of the paper's four methods that are here. They may be tuned otherwise."""
        return [
            name
            for name, method in self.methods.items()
            if type(method) is type(PAPER_METHODS.get(name)) and not (method.is_beyond_paper or method.freeze)
        ]

    def entropy(self, run: Run) -> float | None:
        """Return QGen's entropy in the run's last epoch; for a supervised agent, before REINFORCE's first."""
        if run.method in self.questioners:
            return None
        if run.method != SUPERVISED:
            return self.rl[run.method, run.seed].epochs[-1].get("entropy")
        start = self.rl.get(("reinforce", run.seed))
        return start.epochs[0].get("entropy") if start else None

    def by_noise(self, run: Run) -> dict[float, float]:
        """Return the run's test success at each level of noise, from the lowest."""
        return dict(
            sorted([(self.oracle_noise, run.success), *((level, own) for level, own in run.at_noise)])
        )

    @property
    def noise_levels(self) -> list[float]:
        return list(self.by_noise(self.results.runs[0]))
