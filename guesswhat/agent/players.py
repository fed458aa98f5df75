"""Load and save an agent's three players: the Oracle, the questioner and the Guesser.

The questioner is either QGen, which writes tokens, or the planner of models/planner.py, which asks in text.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from guesswhat.config.settings import DecodingSettings
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.planner import PLANNER_FILE, Planner
from guesswhat.models.saving import load_decoding, load_model, load_stop_at, save_model


class TextPlayers(NamedTuple):
    """Like `Players`, but the questioner is a planner, which is called as an `Ask` (see game/views.py)."""

    oracle: Oracle
    ask: Planner
    guesser: Guesser


def load_players(
    vocabulary: Vocabulary, folders: tuple[Path, Path, Path], plugins: Collection[str]
) -> tuple[Players | TextPlayers, DecodingSettings]:
    """Return the players, and the decoding rules that were saved with them, such as no-repeat decoding.

    `folders` are those of the Oracle, the questioner and the Guesser. A model whose class comes from a
    plug-in, which is a module of the user's, is loaded only if `plugins` names that module.
    """
    oracle_folder, questioner_folder, guesser_folder = folders
    if (questioner_folder / PLANNER_FILE).exists():
        planner = Planner.load(vocabulary, questioner_folder)
        oracle = load_model(Oracle, vocabulary, oracle_folder, new_oracle, plugins)
        decoding = DecodingSettings(stop_at=load_stop_at(questioner_folder))
        return TextPlayers(oracle, planner, planner.guesser), decoding  # the planner brings its own Guesser
    players = Players.load(vocabulary, oracle_folder, questioner_folder, guesser_folder, plugins)
    return players, load_decoding(questioner_folder, guesser_folder)


def save_players(
    players: Players | TextPlayers, vocabulary: Vocabulary, folder: Path, decoding: DecodingSettings | None
) -> None:
    """Save all three players in one folder, from which `load_players` reads them."""
    for player in players:
        if isinstance(player, Planner):
            player.save(folder, decoding)
        else:
            save_model(player, vocabulary, folder, decoding)
