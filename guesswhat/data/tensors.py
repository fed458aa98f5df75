"""The prepared games as padded tensors, which is how training and scoring read them.

In a game, one object of a picture is the secret *target*. QGen asks questions about the target, the Oracle
answers them, and the Guesser then picks an object. Dialogues have three forms here:

- `questions` [games, turns, words] and `answers` [games, turns], both as tokens of the vocabulary;
- *facts* [games, turns, words + 1], where each question is followed by its answer's token;
- a *history* [games, tokens], which is all the facts of a game in one sequence.

The token `PAD` is 0, so padding with zeros is padding with `PAD`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn.functional import pad

from guesswhat.data.features import Crops
from guesswhat.data.ordinals import ENCODED_RANKS, rank_objects
from guesswhat.data.records import ANSWERS, Dialogue
from guesswhat.data.table import one_row_per_picture, read_oracle_table, read_table, split_path
from guesswhat.data.vocabulary import PAD, START, UNKNOWN, UNKNOWN_CATEGORY, YES, Vocabulary


class Objects(NamedTuple):
    """The objects of each game, padded to the same number. Nothing here tells which is the target.

    Despite its name, `boxes` holds all of an object's numeric features. First come the 8 coordinates of
    `box_vector`. Two optional parts follow: the object's ranks within its category (see `with_ordinals`), and
    the image features of its *crop*, the part of the picture within its box (see `with_crops`).
    """

    boxes: Tensor  # [games, objects, 8 or more]
    categories: Tensor  # [games, objects]
    present: Tensor  # [games, objects], false on padding

    def take(self, rows: Tensor | slice) -> "Objects":
        return Objects(self.boxes[rows], self.categories[rows], self.present[rows])

    def clone(self) -> "Objects":
        return Objects(self.boxes.clone(), self.categories.clone(), self.present.clone())


@dataclass(frozen=True)
class Games:
    """The recorded games of one split of the dataset, one in each row.

    Two things are stored without padding or repeats, to save memory:

    - The turns (a question and its answer) of all games lie end to end. `dialogues` pads those of a batch.
    - A crop's features are stored once, however many games show the object. `objects_with_crops` adds them
      to a batch.
    """

    ids: Tensor  # [games]
    picture_ids: Tensor  # [games]
    objects: Objects  # without the features of their crops
    targets: Tensor  # [games], an index into the objects
    won: Tensor  # [games], whether the recorded players succeeded
    turns: Tensor  # [games], the number of recorded questions
    first_turn: Tensor  # [games], where each game starts in `questions` and `answers`
    questions: Tensor  # [turns of all games, words]
    answers: Tensor  # [turns of all games], as tokens
    crops: Tensor | None = None  # [objects of all pictures, crop_size]
    crop_rows: Tensor | None = None  # [games, objects], each object's row in `crops`

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def crop_size(self) -> int:
        """The number of features of an object's crop, or 0 if the project uses no crops."""
        return 0 if self.crops is None else self.crops.shape[1]

    def one_row_per_picture(self) -> Tensor:
        """Return the row of the first game on each picture, in the order of the pictures' ids."""
        return torch.from_numpy(one_row_per_picture(self.picture_ids.numpy()))

    def objects_with_crops(self, rows: Tensor | slice = slice(None)) -> Objects:
        """Return the objects of these games as the Oracle and the Guesser see them: with their crops."""
        objects = self.objects.take(rows)
        if self.crops is None or self.crop_rows is None:
            return objects
        return with_crops(objects, self.crops[self.crop_rows[rows]])

    def targets_with_crops(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the targets' `boxes` with their crops [rows, 8 or more], and their categories [rows]."""
        targets = self.targets[rows]
        boxes = self.objects.boxes[rows, targets]
        if self.crops is not None and self.crop_rows is not None:
            crops = self.crops[self.crop_rows[rows, targets]]
            boxes = torch.cat([boxes, crops], dim=1)
        return boxes, self.objects.categories[rows, targets]

    def successful(self) -> Tensor:
        """Return the rows of the games that were won after at least one question.

        QGen and the Guesser are pretrained on these games alone.
        """
        return (self.won & (self.turns > 0)).nonzero()[:, 0]

    def dialogues(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the recorded questions [rows, turns, words] and answers [rows, turns], padded."""
        was_asked = _length_mask(self.turns[rows])  # [rows, turns]
        # Each turn's index in the flat `questions` and `answers`.
        padded_indices = self.first_turn[rows, None] + torch.arange(was_asked.shape[1])  # [rows, turns]
        indices = padded_indices[was_asked]  # [turns of these games]
        questions = trim(self.questions[indices]).long()
        return _padded(questions, was_asked), _padded(self.answers[indices], was_asked)

    @classmethod
    def load(cls, folder: Path, split: str, vocabulary: Vocabulary, crops: Crops | None = None) -> Self:
        """Read one split from the folder of prepared games."""
        return cls.from_table(read_table(split_path(folder, split)), vocabulary, crops)

    @classmethod
    def load_for_oracle(
        cls, folder: Path, split: str, vocabulary: Vocabulary, crops: Crops | None = None
    ) -> Self:
        """Read one split, followed by its questions about absent things if the project has any."""
        return cls.from_table(read_oracle_table(folder, split), vocabulary, crops)

    @classmethod
    def from_table(cls, table: pa.Table, vocabulary: Vocabulary, crops: Crops | None = None) -> Self:
        """Convert a table in the schema of table.py. Whole columns are converted at once, for speed.

        Arrow's `flatten` joins the lists of a column end to end, which removes one level of nesting.
        """
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        picture_ids = _tensor(columns["picture"].field("id"))
        objects, crop_rows = _read_objects(columns["objects"], columns["picture"], vocabulary, crops)

        turns = _lengths(columns["words"])
        questions = columns["words"].flatten()  # a list of words for each turn of all games
        tokens = _indices_in(vocabulary.words, questions.flatten(), default=UNKNOWN)
        # The answers' tokens begin at YES, and have the order of ANSWERS.
        answers = YES + _indices_in(list(ANSWERS), columns["answers"].flatten(), default=0).long()
        return cls(
            ids=_tensor(columns["id"]),
            picture_ids=picture_ids,
            objects=objects,
            targets=_tensor(columns["target"]).long(),
            won=_tensor(pc.equal(columns["status"], "success")),
            turns=turns,
            first_turn=turns.cumsum(0) - turns,
            questions=_padded(tokens, _length_mask(_lengths(questions))),
            answers=answers,
            crops=crops.vectors if crops else None,
            crop_rows=crop_rows,
        )


def box_vector(bbox: Tensor, size: Tensor) -> Tensor:
    """Return [xmin, ymin, xmax, ymax, xcentre, ycentre, w, h], on a picture that spans -1 to 1.

    `bbox` is (x, y, w, h) in pixels and `size` the picture's (width, height). As in pixels, y grows downward.
    """
    top_left = 2 * bbox[..., :2] / size - 1
    extent = 2 * bbox[..., 2:] / size
    return torch.cat([top_left, top_left + extent, top_left + extent / 2, extent], dim=-1)


def with_ordinals(objects: Objects, vocabulary: Vocabulary) -> Objects:
    """Append the objects' ordinals to their boxes, one-hot, if the training questions ask about ordinals.

    An object's *ordinals* encode its ranks among the objects of its category, as in "the second from the
    left". It has a rank in each of several orders; see ordinals.py.
    """
    if not vocabulary.ordinals:
        return objects
    boxes, categories, present = objects
    centres_and_extents = boxes[..., 4:8]
    # [games, objects, orders]
    ranks = torch.from_numpy(rank_objects(centres_and_extents, categories, present))
    # A rank of ENCODED_RANKS or more matches no slot, and so becomes all zeros.
    one_hot = ranks[..., None] == torch.arange(ENCODED_RANKS)  # [games, objects, orders, ENCODED_RANKS]
    ordinals = one_hot.flatten(2) & present[..., None]  # [games, objects, orders * ENCODED_RANKS]
    return objects._replace(boxes=torch.cat([boxes, ordinals], dim=2))


def with_crops(objects: Objects, vectors: Tensor | None) -> Objects:
    """Append the features of the objects' crops [games, objects, size] to their boxes, if there are any."""
    if vectors is None:
        return objects
    return objects._replace(boxes=torch.cat([objects.boxes, vectors], dim=2))


def append_answers(questions: Tensor, answers: Tensor) -> Tensor:
    """Return the facts [..., words + 1]: each question with its answer's token after its last word."""
    lengths = (questions != PAD).sum(-1, keepdim=True)
    facts = pad(questions, (0, 1))  # one more column, so that the longest question has room for its answer
    return facts.scatter_(-1, lengths, answers.unsqueeze(-1))  # each answer replaces the first padding


def as_history(facts: Tensor) -> Tensor:
    """Return each dialogue [games, turns, words] as one sequence: `<start>`, its facts, and then padding."""
    tokens = pad(facts.flatten(1), (1, 0), value=START)  # [games, 1 + turns * words]
    # A stable sort moves the padding between the facts to the end, and keeps the words in order.
    padding_last = (tokens == PAD).byte().argsort(dim=1, stable=True)
    return tokens.gather(1, padding_last)


def as_text(questions: Tensor, answers: Tensor, vocabulary: Vocabulary) -> list[Dialogue]:
    """Decode padded questions [games, turns, words] and answers [games, turns]."""
    dialogues = []
    for game_questions, game_answers in zip(questions.tolist(), answers.tolist(), strict=True):
        dialogue = []
        for question, answer in zip(game_questions, game_answers, strict=True):
            if answer != PAD:
                dialogue.append((vocabulary.decode(question), ANSWERS[answer - YES]))
        dialogues.append(dialogue)
    return dialogues


def trim(words: Tensor) -> Tensor:
    """Drop the last columns of [..., words] where they hold only padding. At least one column stays.

    The result's shape depends on the values, so on a GPU this forces a synchronisation.
    """
    is_used = (words != PAD).reshape(-1, words.shape[-1]).any(0)  # [words]
    return words[..., : max(1, int(is_used.sum()))]


def _read_objects(
    object_lists: pa.Array, pictures: pa.Array, vocabulary: Vocabulary, crops: Crops | None
) -> tuple[Objects, Tensor | None]:
    """Return the padded objects of a table's games, and their rows in `crops` if there are crops."""
    counts = _lengths(object_lists)  # [games]
    present = _length_mask(counts)  # [games, objects]
    all_objects = object_lists.flatten()

    widths = _tensor(pictures.field("width"))
    heights = _tensor(pictures.field("height"))
    picture_sizes = torch.stack([widths, heights], dim=1).repeat_interleave(counts, dim=0)  # [all objects, 2]
    pixel_boxes = _tensor(all_objects.field("bbox").flatten()).view(-1, 4)  # [all objects, 4]
    boxes = box_vector(pixel_boxes, picture_sizes).float()
    categories = _indices_in(vocabulary.categories, all_objects.field("category"), default=UNKNOWN_CATEGORY)
    objects = Objects(_padded(boxes, present), _padded(categories.long(), present), present)
    objects = with_ordinals(objects, vocabulary)
    if crops is None:
        return objects, None

    picture_ids = _tensor(pictures.field("id")).repeat_interleave(counts)  # [all objects]
    crop_rows = crops.rows(picture_ids.tolist(), pixel_boxes.tolist())
    return objects, _padded(crop_rows, present)


def _tensor(array: pa.Array) -> Tensor:
    return torch.from_numpy(np.array(array))


def _lengths(lists: pa.Array) -> Tensor:
    return _tensor(lists.value_lengths()).long()


def _indices_in(known: list[str], names: pa.Array, default: int) -> Tensor:
    """Return the index of each name in `known`, or `default` for a name that is not there."""
    return _tensor(pc.index_in(names, pa.array(known)).fill_null(default))


def _length_mask(lengths: Tensor) -> Tensor:
    """Return a mask [rows, longest] that is true in the first `lengths[row]` columns of each row."""
    longest = int(lengths.numpy().max(initial=1))  # at least 1, even if there are no rows
    return torch.arange(longest) < lengths[:, None]


def _padded(values: Tensor, mask: Tensor) -> Tensor:
    """Lay flat `values` out in the true places of `mask`, with zeros in the others."""
    padded = values.new_zeros(mask.shape + values.shape[1:])
    padded[mask] = values
    return padded
