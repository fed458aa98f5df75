"""Prepared games as tensors."""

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
from guesswhat.data.ordinals import PLACES, places
from guesswhat.data.records import ANSWERS, Dialogue
from guesswhat.data.table import one_row_per_picture, read_table, split_path
from guesswhat.data.vocabulary import PAD, START, UNKNOWN, YES, Vocabulary


class Objects(NamedTuple):
    """The candidates of each game, padded to the same number. Nothing here tells the target.

    After a box's 8 numbers come its ordinals and then its crop's vector, if the project has them.
    """

    boxes: Tensor  # [games, objects, 8 or more]
    categories: Tensor  # [games, objects]
    present: Tensor  # [games, objects], false on padding

    def take(self, rows: Tensor | slice) -> "Objects":
        return Objects(*(column[rows] for column in self))

    def clone(self) -> "Objects":
        return Objects(*(column.clone() for column in self))


def box_vector(bbox: Tensor, size: Tensor) -> Tensor:
    """Return [xmin, ymin, xmax, ymax, xcentre, ycentre, w, h], on a picture that spans -1 to 1.

    `bbox` is (x, y, w, h) in pixels and `size` the picture's (width, height). As in pixels, y grows downward.
    """
    low, extent = 2 * bbox[..., :2] / size - 1, 2 * bbox[..., 2:] / size
    return torch.cat([low, low + extent, low + extent / 2, extent], -1)


def with_ordinals(objects: Objects, vocabulary: Vocabulary) -> Objects:
    """Add each object's place in each order, one-hot, if the questions ask about that."""
    if not vocabulary.ordinals:
        return objects
    boxes, categories, present = objects
    found = torch.from_numpy(places(boxes[..., 4:8], categories, present))
    one_hot = (found[..., None] == torch.arange(PLACES)).flatten(2) & present[..., None]
    return objects._replace(boxes=torch.cat([boxes, one_hot], 2))


def with_crops(objects: Objects, vectors: Tensor | None) -> Objects:
    return objects if vectors is None else objects._replace(boxes=torch.cat([objects.boxes, vectors], 2))


def append_answers(questions: Tensor, answers: Tensor) -> Tensor:
    """Return the facts [..., words + 1]: each question with its answer's token after its last word."""
    lengths = (questions != PAD).sum(-1, keepdim=True)
    return pad(questions, (0, 1)).scatter_(-1, lengths, answers.unsqueeze(-1))


def as_history(facts: Tensor) -> Tensor:
    """Return each dialogue [games, turns, words] as one sequence: `<start>`, its facts, and then padding."""
    words = pad(facts.flatten(1), (1, 0), value=START)
    return words.gather(1, (words == PAD).byte().argsort(dim=1, stable=True))


def as_text(questions: Tensor, answers: Tensor, vocabulary: Vocabulary) -> list[Dialogue]:
    """Decode padded questions [games, turns, words] and answers [games, turns]."""
    return [
        [
            (vocabulary.decode(words), ANSWERS[answer - YES])
            for words, answer in zip(*game, strict=True)
            if answer != PAD
        ]
        for game in zip(questions.tolist(), answers.tolist(), strict=True)
    ]


def trim(words: Tensor) -> Tensor:
    """Drop the last columns where they are all padding. Waits for the GPU."""
    return words[..., : max(1, int((words != PAD).reshape(-1, words.shape[-1]).any(0).sum()))]


@dataclass(frozen=True)
class Games:
    ids: Tensor  # [games]
    picture_ids: Tensor  # [games]
    objects: Objects  # without their crops' vectors, which `seen` adds
    targets: Tensor  # [games], an index into the objects
    won: Tensor  # [games], whether the recorded players succeeded
    turns: Tensor  # [games], the number of recorded questions
    first_turn: Tensor  # [games], where each game starts in `questions` and `answers`
    questions: Tensor  # [turns of all games, words]
    answers: Tensor  # [turns of all games], as tokens
    crops: Tensor | None = None  # [objects of all pictures, size]
    crop_rows: Tensor | None = None  # [games, objects]: where each one is in `crops`

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def crop_size(self) -> int:
        return 0 if self.crops is None else self.crops.shape[1]

    def one_row_per_picture(self) -> Tensor:
        """Return the row of the first game on each picture, in the order of the pictures' ids."""
        return torch.from_numpy(one_row_per_picture(self.picture_ids.numpy()))

    def seen(self, rows: Tensor | slice = slice(None)) -> Objects:
        """Return the objects of these games, as the Oracle and the Guesser are given them."""
        if self.crops is None or self.crop_rows is None:
            return self.objects.take(rows)
        return with_crops(self.objects.take(rows), self.crops[self.crop_rows[rows]])

    def targets_seen(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the same of their targets alone: the boxes [rows, 8 or more] and the categories [rows]."""
        target = rows, self.targets[rows]
        parts = [] if self.crops is None or self.crop_rows is None else [self.crops[self.crop_rows[target]]]
        return torch.cat([self.objects.boxes[target], *parts], 1), self.objects.categories[target]

    def successful(self) -> Tensor:
        """Return the games that were won by asking: those that QGen and the Guesser learn from."""
        return (self.won & (self.turns > 0)).nonzero()[:, 0]

    def dialogues(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the recorded questions [rows, turns, words] and answers [rows, turns], padded."""
        turns = self.turns[rows]
        asked = _mask(turns)
        index = (self.first_turn[rows, None] + torch.arange(asked.shape[1]))[asked]
        return _spread(trim(self.questions[index]).long(), asked), _spread(self.answers[index], asked)

    @classmethod
    def load(cls, folder: Path, split: str, vocabulary: Vocabulary, crops: Crops | None = None) -> Self:
        return cls.from_table(read_table(split_path(folder, split)), vocabulary, crops)

    @classmethod
    def from_table(cls, table: pa.Table, vocabulary: Vocabulary, crops: Crops | None = None) -> Self:
        column = {name: table[name].combine_chunks() for name in table.column_names}
        picture, objects, words = column["picture"], column["objects"].flatten(), column["words"].flatten()
        counts, turns = _lengths(column["objects"]), _lengths(column["words"])
        present = _mask(counts)
        size = torch.stack([_tensor(picture.field("width")), _tensor(picture.field("height"))], 1)
        bbox = _tensor(objects.field("bbox").flatten()).view(-1, 4)
        boxes = box_vector(bbox, size.repeat_interleave(counts, 0)).float()
        categories = _numbers(objects.field("category"), vocabulary.categories, 0).long()
        padded, ids = (
            Objects(_spread(boxes, present), _spread(categories, present), present),
            _tensor(picture.field("id")),
        )
        rows = crops.rows(ids.repeat_interleave(counts).tolist(), bbox.tolist()) if crops else None
        return cls(
            ids=_tensor(column["id"]),
            picture_ids=ids,
            objects=with_ordinals(padded, vocabulary),
            targets=_tensor(column["target"]).long(),
            won=_tensor(pc.equal(column["status"], "success")),
            turns=turns,
            first_turn=turns.cumsum(0) - turns,
            questions=_spread(_numbers(words.flatten(), vocabulary.words, UNKNOWN), _mask(_lengths(words))),
            answers=YES + _numbers(column["answers"].flatten(), list(ANSWERS), 0).long(),
            crops=crops.vectors if crops else None,
            crop_rows=None if rows is None else _spread(rows, present),
        )


def _tensor(array: pa.Array) -> Tensor:
    return torch.from_numpy(np.array(array))


def _lengths(lists: pa.Array) -> Tensor:
    return _tensor(lists.value_lengths()).long()


def _numbers(names: pa.Array, known: list[str], unknown: int) -> Tensor:
    return _tensor(pc.index_in(names, pa.array(known)).fill_null(unknown))


def _mask(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.numpy().max(initial=1))) < lengths[:, None]


def _spread(values: Tensor, mask: Tensor) -> Tensor:
    """Lay `values` out in the true places of `mask`, with zeros in the others."""
    padded = values.new_zeros(*mask.shape, *values.shape[1:])
    padded[mask] = values
    return padded
