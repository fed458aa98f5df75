"""A study's runs and settings, from which the report makes its tables of results and its verdicts.

A *study* trains each method once for each seed, and a *run* is one method at one seed. The methods are the
entries of `methods` in params.yaml. Beside them, Table 1 (the main table of results) has rows for the
supervised agent, which RL starts from, and for the *questioners*, which are players that need no RL.

saved_study.py loads a `Study` from CSV files alone. stored.py extends it with the games and the pictures.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from guesswhat.config.params import Params
from guesswhat.config.settings import (
    PAPER_METHODS,
    SUPERVISED,
    GameSettings,
    MethodSettings,
    QuestionerSettings,
    ReportSettings,
    RLSettings,
)
from guesswhat.config.titles import title
from guesswhat.data.detections import Detections
from guesswhat.evaluation.controls import Control, find_controls, find_reruns, find_untempered_reruns
from guesswhat.evaluation.tuning import Tuning, tuning_of
from guesswhat.storage.curve import Curve
from guesswhat.storage.results import Results, Run, by_method


@dataclass(kw_only=True)
class Study:
    """The scores and the learning curves of all runs, with the settings that produced them."""

    results: Results
    rl: dict[tuple[str, int], Curve]  # the learning curves, by method and seed

    # The data
    data: str  # a phrase that describes the dataset, which every page and table shows
    source: str  # `data.source` of params.yaml, such as "demo"
    is_real_set: bool  # whether it is the whole GuessWhat?! set, so that the published figures apply
    chance: dict[str, float] = field(default_factory=dict)  # the success of a random guess, by split
    copies: Counter[str] = field(default_factory=Counter)  # counts of duplicate pictures, by kind
    has_coco_pictures: bool = False  # if so, an object detector may have been trained on the test pictures
    detected: Detections = field(default_factory=Detections)  # tells which object detector was used

    # From params.yaml
    methods: dict[str, MethodSettings]
    questioners: dict[str, QuestionerSettings] = field(default_factory=dict)
    settings: ReportSettings = field(default_factory=ReportSettings)  # the section `report`
    # The sections `rl` and `game`, which all methods share. A method may override some of their values.
    rl_settings: RLSettings = field(default_factory=RLSettings)
    game_settings: GameSettings = field(default_factory=GameSettings)
    tuning: dict[str, Tuning] = field(default_factory=dict)  # how `guesswhat tune` tuned a method, if it did
    tempering: bool = True  # if it is false, every word is drawn at temperature 1, as in the authors' code
    max_words: int = 12  # in one question
    max_questions: int = 8  # in the test games
    games_limit: int | None = None  # `evaluate.games`: how many games of each split the runs have played
    oracle_noise: float = 0.0  # the share of the Oracle's answers that is flipped
    given_detections: list[str] = field(default_factory=list)  # questioners given a detector's output

    @staticmethod
    def settings_in(params: Params, inputs: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Return the fields that params.yaml decides, as keyword arguments of `Study`.

        `inputs` has the hash of the code and the data behind each method. If that hash has changed since a
        method was tuned, the method no longer counts as tuned.
        """
        return {
            "methods": params.methods,
            "questioners": params.questioners,
            "settings": params.report,
            "rl_settings": params.rl,
            "game_settings": params.game,
            "tuning": tuning_of(params, inputs),
            "tempering": params.rl.tempering,
            "max_words": params.game.max_words,
            "max_questions": params.evaluate.applied_to(params.game).max_questions,
            "games_limit": params.evaluate.games,
            "oracle_noise": params.game.oracle_noise,
            "given_detections": [name for name in params.questioners if params.is_given_detections(name)],
        }

    def title(self, name: str) -> str:
        """Return the name that people are shown for a method: its label, if params.yaml gives it one."""
        return title(name, self.settings.labels)

    @property
    def runs(self) -> dict[str, list[Run]]:
        """All runs by method, in the order of the seeds."""
        return by_method(self.results.runs)

    @property
    def shown_runs(self) -> dict[str, list[Run]]:
        """The runs of the methods that `report.methods` chooses, in its order. By default, all runs."""
        runs = self.runs
        # A player for which the data was too small is left out, and has no runs.
        chosen = [name for name in self.settings.methods or () if name not in self.results.left_out]
        return {name: runs[name] for name in chosen or runs}

    @property
    def plotted_runs(self) -> dict[str, list[Run]]:
        """The runs to plot: `shown_runs` without REINFORCE's reruns, which would crowd a plot.

        The reruns stay if the user chose the methods to show with `report.methods`.
        """
        hidden = [] if self.settings.methods else self.reruns
        return {name: runs for name, runs in self.shown_runs.items() if name not in hidden}

    @property
    def seeds(self) -> int:
        """The number of seeds."""
        return len(self.runs[SUPERVISED])

    @property
    def tuned(self) -> list[str]:
        """The tuned methods whose settings, code and data have not changed since `guesswhat tune`."""
        return [name for name, tuning in self.tuning.items() if tuning.holds]

    @property
    def is_all_tuned(self) -> bool:
        return self.tuned == list(self.methods)

    @property
    def controls(self) -> list[Control]:
        """The methods that are another method's control (`control_for`), each with how the two differ."""
        trials = {name: self.tuning[name].record.trials for name in self.tuned}
        return find_controls(self.methods, self.rl_settings, self.game_settings, tuning_trials=trials)

    @property
    def reruns(self) -> list[str]:
        """The methods that are REINFORCE with other random numbers."""
        return find_reruns(self.methods)

    @property
    def untempered_reruns(self) -> list[str]:
        """The tempered methods that are REINFORCE again, because this study has tempering switched off."""
        return [] if self.tempering else find_untempered_reruns(self.methods)

    @property
    def paper_methods(self) -> list[str]:
        """Those of the paper's four methods that the study has. Their values may differ from the paper's."""
        names = []
        for name, method in self.methods.items():
            # Each schedule of temperatures has its own class of settings.
            has_papers_name_and_schedule = type(method) is type(PAPER_METHODS.get(name))
            if has_papers_name_and_schedule and not method.is_beyond_paper and not method.freeze:
                names.append(name)
        return names

    def is_row_of_paper(self, name: str) -> bool:
        """Tell whether the paper's Table 1 has this row. A rerun of REINFORCE counts as that row."""
        return name in (SUPERVISED, *self.paper_methods, *self.reruns, *self.untempered_reruns)

    def entropy(self, run: Run) -> float | None:
        """Return QGen's entropy in the run's last epoch, in nats per word.

        For a supervised agent, this is the entropy at which REINFORCE starts. A questioner has none.
        """
        if run.method in self.questioners:
            return None
        if run.method != SUPERVISED:
            return self.rl[run.method, run.seed].epochs[-1].get("entropy")
        reinforce = self.rl.get(("reinforce", run.seed))
        return reinforce.epochs[0].get("entropy") if reinforce else None

    def last_valid_success(self, run: Run) -> float | None:
        """Return the validation success of the run's last epoch, or None if the run is not one of RL."""
        curve = self.rl.get((run.method, run.seed))
        return curve.epochs[-1]["valid_success"] if curve else None

    def by_noise(self, run: Run) -> dict[float, float]:
        """Return the run's test success at each level of the Oracle's noise, from the lowest level."""
        success = {self.oracle_noise: run.success}
        for level, success_at_level in run.at_noise:
            success[level] = success_at_level
        return dict(sorted(success.items()))

    @property
    def noise_levels(self) -> list[float]:
        """The levels of the Oracle's noise at which every run was scored, from the lowest."""
        return list(self.by_noise(self.results.runs[0]))
