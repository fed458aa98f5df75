"""Export an agent: write `data/agent`, a folder that `load_agent` can read without the project."""

import json
from pathlib import Path
from typing import Any

from guesswhat.agent.agent import BACKBONE_FILE, CARD_FILE, DETECTOR_FOLDER
from guesswhat.agent.players import TextPlayers, save_players
from guesswhat.config import paths
from guesswhat.config.settings import DETECTIONS, DecodingSettings
from guesswhat.config.titles import markdown_text
from guesswhat.data.table import VOCABULARY
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.storage.formats import write_json, write_text
from guesswhat.storage.store import mirror

_DETECTOR_WARNING = "\n- The detector may have been trained on the test pictures, as DETR was on COCO's."
_MODEL_CARD = """\
# A GuessWhat?! agent: {method}, seed {seed}

It asks yes-or-no questions about a picture, and guesses which of its objects is the target.

## Play with it

Install guesswhat from its repository, with `pip install .` there. Beside that, you need only this folder.

```sh
guesswhat play --agent THIS_FOLDER            # then upload a photo in the page
guesswhat play --agent THIS_FOLDER photo.jpg  # or name a photo, or a folder of them
```

The detector `{detector}` finds the objects. Unless this folder holds it, it is fetched from huggingface.co.
In Python, `guesswhat.load_agent(THIS_FOLDER).start("photo.jpg")` begins a game.
`agent.json` holds this card's facts.

## Data

{data}: {games:,} training games on {pictures:,} pictures, with {categories} categories and {words:,} words.

## Scores

| Games won against its own Oracle | % |
|---|---|
| validation, on which this run was chosen | {valid_success:.2f} |
| test ({scores[games]:,} games) | {scores[success]:.2f} |
| chance, on test | {scores[chance]:.2f} |

## Limits

- It learned to play with its own Oracle, which errs. With a person's answers it may win less often.
- It knows only the words and categories in `vocabulary.json`, and pictures like those that it trained on.
- Only its Guesser and its Oracle know the list of objects. Its questioner does not.{detector_warning}
- The weights of the backbone, if there is one, are under their makers' licence.

## Settings

```json
{every_setting}
```
"""


def export_agent(
    card: dict[str, Any],
    vocabulary: Vocabulary,
    players: Players | TextPlayers,
    project: Path,
    folder: Path,
    decoding: DecodingSettings | None = None,
) -> None:
    """Write the agent into `folder`, with copies of the image network and the detector if it uses them.

    `card` is the model card: the agent's method, data, settings and scores. It is saved as JSON for programs,
    and as a README for people.
    """
    vocabulary.save(folder / VOCABULARY)
    save_players(players, vocabulary, folder, decoding)
    if (project / paths.BACKBONE).exists():
        mirror(project / paths.BACKBONE, folder / BACKBONE_FILE)
    if _uses_detector(card):
        mirror(project / paths.DETECTOR, folder / DETECTOR_FOLDER)
    write_text(folder / "README.md", _readme(card, vocabulary))
    write_json(folder / CARD_FILE, "agent", card)


def _uses_detector(card: dict[str, Any]) -> bool:
    """Tell whether the questioner is shown detections, either directly or as its image features."""
    return card["is_given_detections"] or card["features"]["backbone"] == DETECTIONS


def _readme(card: dict[str, Any], vocabulary: Vocabulary) -> str:
    """Fill in the model card."""
    settings = {name: card[name] for name in ("features", "game", "evaluate")} | card["settings"]
    return _MODEL_CARD.format(
        method=card["method"],
        seed=card["seed"],
        detector=card["detector"],
        data=markdown_text(card["data"]),
        games=card["training"]["games"],
        pictures=card["training"]["pictures"],
        categories=len(vocabulary.categories) - 1,  # without the placeholder for an unknown category
        words=len(vocabulary.words),
        valid_success=card["valid_success"],
        scores=card["scores"],
        detector_warning=_DETECTOR_WARNING if _uses_detector(card) else "",
        every_setting=json.dumps(settings, indent=1),
    )
