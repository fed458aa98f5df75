"""The Oracle (the paper's Figure 1): it knows the target, and answers Yes, No or N/A."""

from torch import Tensor, nn

from guesswhat.data.records import ANSWERS
from guesswhat.models.base import Model, ObjectEncoder, Sizes
from guesswhat.models.reading import read_last
from guesswhat.settings import OracleSettings


class Oracle(Model):
    """An MLP over [question; box; category].

    Its first layer is kept in two parts that add up, so that self-play can use each of them many times.
    """

    role, Settings = "oracle", OracleSettings

    def __init__(self, settings: OracleSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = self.new_lstm()
        self.objects = ObjectEncoder(sizes.categories, settings.object_size)
        self.from_question = nn.Linear(settings.hidden_size, settings.mlp_size, bias=False)
        self.from_target = nn.Linear(2 * settings.object_size, settings.mlp_size)
        self.output = nn.Linear(settings.mlp_size, len(ANSWERS))

    def hear(self, questions: Tensor, fixed: bool = False) -> Tensor:
        return self.from_question(read_last(self.embedding, self.lstm, questions, fixed))

    def see(self, boxes: Tensor, categories: Tensor) -> Tensor:
        return self.from_target(self.objects(boxes, categories))

    def answer(self, heard: Tensor, seen: Tensor) -> Tensor:
        return self.output(self.dropout((heard + seen).relu()))

    def forward(self, questions: Tensor, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return logits [rows, 3], from questions [rows, words], boxes [rows, 8] and categories [rows]."""
        return self.answer(self.hear(questions), self.see(boxes, categories))
