"""Tell which entries of `methods` in params.yaml are controls, and which are reruns of REINFORCE.

A *control* is run to rule out another cause of a method's gain, such as twice as many training games. Its
setting `control_for` names the method that it is the control for. That setting does not make the two alike in
all else, so `find_controls` also lists the settings in which they differ, for the report to disclose.

A *rerun* is REINFORCE with other random numbers, which the setting `reseed` gives it. Reruns are recognised
by their settings, not their names. They show how large a difference can arise by chance alone.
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
    is_untempered,
    learning_rate_to_tune,
    rl_settings_of,
    rules_of,
    temperatures,
)

Methods = Mapping[str, MethodSettings]


class UnequalSetting(NamedTuple):
    """A setting in which a method differs from its control. A side that lacks the setting has None."""

    key: str
    of_method: Any
    of_control: Any


@dataclass(frozen=True)
class Control:
    """An entry with `control_for`, and how it relates to the method that it is the control for."""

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

    `rl` and `game` are the sections of params.yaml that all entries share. `tuning_trials` says how many
    configurations `guesswhat tune` tried for each entry. More tuning could explain a gain too, so that number
    is compared like a setting.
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
    """Return how often a whole run plays each training picture.

    In each epoch, a picture is played `method.plays` times at each temperature. The result is None if the
    settings do not tell: if a plug-in chooses the temperatures or plays the games, or if `start_from` adds
    further games.
    """
    taus = temperatures(method)
    if not taus or "learner" in method.plugins or method.start_from:
        return None
    return rl_settings_of(method, rl).epochs * len(taus) * method.plays


def _is_plain_reinforce(method: MethodSettings, rl: RLSettings) -> bool:
    """Tell whether both players learn by the paper's update at temperature 1, with nothing added."""
    resolved = rl_settings_of(method, rl)
    both_players_learn = not method.freeze and resolved.lr > 0 and resolved.guesser_lr > 0
    has_nothing_added = not method.is_beyond_paper and method.guesser_steps == 1
    return both_players_learn and is_untempered(method) and has_nothing_added


def _resolved_settings(method: MethodSettings, rl: RLSettings, game: GameSettings) -> dict[str, Any]:
    """Return the values that an entry runs with, by their keys in params.yaml, such as `rl.lr`.

    The shared values are filled in, so an entry that only repeats a shared value does not seem to differ.
    """
    # The keys under `decoding` and `rl` are added below, with the shared values filled in.
    settings = {
        key: value for key, value in method.by_key.items() if key.partition(".")[0] not in ("decoding", "rl")
    }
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

    Such entries with the same `reseed` give identical runs, so only the last of them is returned.
    """
    if "reinforce" not in methods:
        return []
    reinforce = methods["reinforce"]
    name_by_reseed = {}
    for name, method in methods.items():
        if _how_it_trains(method) == _how_it_trains(reinforce):
            name_by_reseed[method.reseed] = name
    del name_by_reseed[reinforce.reseed]  # REINFORCE itself, or an exact copy of it
    return list(name_by_reseed.values())


def find_untempered_reruns(methods: Methods) -> list[str]:
    """Return the tempered entries that `rl.tempering: false` turns into REINFORCE.

    That setting follows the authors' code, which draws every word at temperature 1. Their Parallel-TPG then
    differs from REINFORCE only in a second update of the Guesser (`guesser_steps`). That difference is
    ignored here, so that their Parallel-TPG counts as a rerun too.
    """

    def untempered(method: MethodSettings) -> MethodSettings:
        return replace(_how_it_trains(_without_tempering(method)), guesser_steps=1)

    reinforce = untempered(methods.get("reinforce", PAPER_METHODS["reinforce"]))
    reruns = []
    for name, method in methods.items():
        # The name counts too, because the authors' Parallel-TPG may be written with the temperature 1.
        is_meant_to_temper = name in PAPER_METHODS or not is_untempered(method)
        if name != "reinforce" and is_meant_to_temper and untempered(method) == reinforce:
            reruns.append(name)
    return reruns


def _how_it_trains(method: MethodSettings) -> MethodSettings:
    """Return the settings without the keys that do not change the algorithm."""
    return replace(method, reseed=0, control_for=None, description=None)


def _without_tempering(method: MethodSettings) -> MethodSettings:
    """Return the entry with its temperature set to 1.

    An entry that plays each game at several temperatures is returned unchanged: even untempered, it would
    play more games than REINFORCE. So is an entry whose temperatures come from a plug-in.
    """
    if len(temperatures(method)) != 1:
        return method
    # The keyword-only fields are those that every entry has, whatever its schedule of temperatures.
    common = {field.name: getattr(method, field.name) for field in fields(method) if field.kw_only}
    return SingleSettings(tau=1.0, **common)
