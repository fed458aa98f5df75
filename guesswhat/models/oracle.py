"""The Oracle (the paper's Figure 1): it knows the target, and answers Yes, No or N/A."""

import torch
from torch import Tensor, nn

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import OracleSettings
from guesswhat.data.records import ANSWERS
from guesswhat.models.base import CropEncoder, Model, Sizes, build_plugin_model


class Oracle(Model):
    """An MLP over [question; box; category].

    Its first layer is split into a part for the question and a part for the target, which add up.
    So self-play can compute each part once and cache it.

    If it sees the target's crop, that takes the layer's last quarter, where the two parts are multiplied.
    A sum is too slow to learn that each colour's question must look at other numbers.
    """

    role, Settings = "oracle", OracleSettings
    settings: OracleSettings

    def __init__(self, settings: OracleSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = self.new_lstm()
        self.objects = self.new_object_encoder(settings.object_size, sees=False)
        self.from_question = nn.Linear(settings.hidden_size, settings.mlp_size, bias=False)
        self.from_target = nn.Linear(2 * settings.object_size, settings.mlp_size)
        self.output = nn.Linear(settings.mlp_size, len(ANSWERS))
        self.seeing = max(1, settings.mlp_size // 4)
        self.crop = CropEncoder(sizes.crop, self.seeing) if sizes.crop else None
        if self.is_released:  # the two parts start as one layer would
            bound = (settings.hidden_size + 2 * settings.object_size) ** -0.5
            for weights in (*self.from_question.parameters(), *self.from_target.parameters()):
                nn.init.uniform_(weights, -bound, bound)

    def encode_question(self, questions: Tensor) -> Tensor:
        return self.from_question(self.reader.last(self.embedding, self.lstm, questions))

    def encode_target(self, boxes: Tensor, categories: Tensor) -> Tensor:
        target = self.from_target(self.objects(boxes, categories))
        return torch.cat([target[..., : -self.seeing], self.crop(boxes)], -1) if self.crop else target

    def answer(self, question: Tensor, target: Tensor) -> Tensor:
        hidden = (question + target).relu()
        if self.crop:
            hidden = torch.cat([hidden[..., : -self.seeing], (question * target)[..., -self.seeing :]], -1)
        return self.output(self.dropout(hidden))

    def forward(self, questions: Tensor, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return logits [rows, 3], from questions [rows, words] and the targets' boxes and categories."""
        return self.answer(self.encode_question(questions), self.encode_target(boxes, categories))


def new_oracle(settings: OracleSettings, sizes: Sizes) -> Oracle:
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    return Oracle(settings, sizes)
