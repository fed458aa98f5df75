"""Tell which entries of `methods` in params.yaml are controls, and which are reruns of REINFORCE.

A *control* is run to rule out another cause of a method's gain, such as twice as many training games. A
control names its method with the key `control_for`. The key does not promise that the two sides are alike, so
`find_controls` also compares their settings, and the report claims only the equalities that hold.

A *rerun* is REINFORCE with other random numbers, which the key `reseed` gives it. Reruns are recognised by
their settings. They show how large a difference arises by chance, and they are not tuned separately.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

from guesswhat.config.settings import (
    PAPER_METHODS,
    GameSettings,
    MethodSettings,
    OptimizerSettings,
    RLSettings,
    SingleSettings,
    learning_rate_to_tune,
    rl_settings_of,
    rules_of,
    temperatures,
)

Methods = Mapping[str, MethodSettings]


class UnequalSetting(NamedTuple):
    """A setting in which a method differs from its control. A value is None on a side that has none."""

    key: str
    of_method: Any
    of_control: Any


@dataclass(frozen=True)
class Control:
    """A declared control, and how it relates to its method."""

    name: str
    method: str  # the entry that its `control_for` names
    is_reinforce_with_as_many_games: bool  # plain REINFORCE, on as many training games as the method
    is_guesser_alone: bool  # only its Guesser learns, whereas the method trains QGen
    differences: list[UnequalSetting]

    @property
    def unequal_keys(self) -> list[str]:
        return [difference.key for difference in self.differences]


def find_controls(
    methods: Methods, rl: RLSettings, game: GameSettings, tuning_trials: Mapping[str, int]
) -> list[Control]:
    """Return a control for each entry that has `control_for`, in the order of `methods`.

    `rl` and `game` are the sections of params.yaml that all entries share. `tuning_trials` has the number of
    trials of each tuned entry, because unequal tuning is a difference between two sides too.
    """

    def settings(name: str) -> dict[str, Any]:
        return _resolved_settings(methods[name], rl, game) | {"trials of tuning": tuning_trials.get(name, 0)}

    controls = []
    for name, control in methods.items():
        if control.control_for is None:
            continue
        method = methods[control.control_for]
        has_as_many_games = _plays_of_each_game(control, rl) == _plays_of_each_game(method, rl)
        only_guesser_learns = learning_rate_to_tune(control, rl) == "guesser_lr"
        controls.append(
            Control(
                name=name,
                method=control.control_for,
                is_reinforce_with_as_many_games=_is_plain_reinforce(control, rl) and has_as_many_games,
                is_guesser_alone=only_guesser_learns and learning_rate_to_tune(method, rl) == "lr",
                differences=_differences(settings(control.control_for), settings(name)),
            )
        )
    return controls


def _plays_of_each_game(method: MethodSettings, rl: RLSettings) -> int | None:
    """Return how often a whole run plays each training picture, or None if a plug-in's schedule decides."""
    taus = temperatures(method)
    if not taus:
        return None
    return rl_settings_of(method, rl).epochs * len(taus) * method.plays


def _is_plain_reinforce(method: MethodSettings, rl: RLSettings) -> bool:
    """Tell whether both players learn by the paper's update at temperature 1, with nothing added."""
    resolved = rl_settings_of(method, rl)
    both_players_learn = not method.freeze and resolved.lr > 0 and resolved.guesser_lr > 0
    is_untempered = method.schedule in ("single", "parallel") and set(temperatures(method)) == {1}
    return both_players_learn and is_untempered and not method.is_beyond_paper and method.guesser_steps == 1


def _resolved_settings(method: MethodSettings, rl: RLSettings, game: GameSettings) -> dict[str, Any]:
    """Return the values that an entry runs with, by their keys in params.yaml, such as `rl.lr`.

    The shared values are filled in, so an entry that only repeats a shared value does not seem to differ.
    """
    settings = {"schedule": method.schedule} | method.arguments | asdict(method)
    for key in ("arguments", "control_for", "decoding", "rl"):
        del settings[key]
    if method.oracle_noise is None:
        settings["oracle_noise"] = game.oracle_noise
    for key, value in asdict(rules_of(method, game).decoding).items():
        settings[f"decoding.{key}"] = value
    for field in fields(OptimizerSettings):
        settings[f"rl.{field.name}"] = getattr(rl_settings_of(method, rl), field.name)
    return settings


def _differences(of_method: dict[str, Any], of_control: dict[str, Any]) -> list[UnequalSetting]:
    return [
        UnequalSetting(key, of_method.get(key), of_control.get(key))
        for key in of_method | of_control
        if of_method.get(key) != of_control.get(key)
    ]


def find_reruns(methods: Methods) -> list[str]:
    """Return the entries that train as the entry `reinforce` does, but for their `reseed`.

    Entries with the same `reseed` give the very same run, so only the last of them is returned.
    """
    if "reinforce" not in methods:
        return []
    reinforce = methods["reinforce"]
    reruns = {}  # by `reseed`
    for name, method in methods.items():
        if _how_it_trains(method) == _how_it_trains(reinforce):
            reruns[method.reseed] = name
    del reruns[reinforce.reseed]
    return list(reruns.values())


def find_untempered_reruns(methods: Methods) -> list[str]:
    """Return the tempered entries that `rl.tempering: false` turns into REINFORCE.

    That setting follows the authors' code, which draws every word at temperature 1. Their Parallel-TPG then
    differs from REINFORCE only in a second update of the Guesser, and counts as a rerun too.
    """

    def untempered(method: MethodSettings) -> MethodSettings:
        return replace(_how_it_trains(_without_tempering(method)), guesser_steps=1)

    reinforce = untempered(methods.get("reinforce", PAPER_METHODS["reinforce"]))
    reruns = []
    for name, method in methods.items():
        is_meant_to_temper = name in PAPER_METHODS or temperatures(method) != [1]
        if name != "reinforce" and is_meant_to_temper and untempered(method) == reinforce:
            reruns.append(name)
    return reruns


def _how_it_trains(method: MethodSettings) -> MethodSettings:
    """Return the settings without the choice of random numbers, and without the role in the report."""
    return replace(method, reseed=0, control_for=None)


def _without_tempering(method: MethodSettings) -> MethodSettings:
    """Return the entry with its one temperature set to 1. One with several, or with a plug-in's, is kept."""
    if len(temperatures(method)) != 1:
        return method
    # The keyword-only fields are those that every entry has, whatever its schedule of temperatures.
    common = {field.name: getattr(method, field.name) for field in fields(method) if field.kw_only}
    return SingleSettings(tau=1.0, **common)
