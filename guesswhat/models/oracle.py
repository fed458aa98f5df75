"""The Oracle (the paper's Figure 1), which knows the target object and answers Yes, No or N/A.

The Oracle is pretrained on the dataset's questions and then frozen. It is given a question, and the target's
box and category. A project can also give it *crop features*: the image features of the part of the picture
inside the target's box. They are appended to the box's coordinates, in each row of `boxes`.
"""

import torch
from torch import Tensor, nn

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import OracleSettings
from guesswhat.data.records import ANSWERS
from guesswhat.models.base import CropEncoder, Model, Sizes, build_plugin_model


class Oracle(Model):
    """An MLP with one hidden layer, over the question's last LSTM state and the embedded target.

    The first layer is split into a term for the question and a term for the target, which add up. So
    self-play can compute each term once and cache it.

    With crop features, the last quarter of the hidden units are instead the elementwise product of the
    question's term and the embedded crop. Which crop features matter depends on the question ("is it red?",
    "is it blue?"), and a product learns such an interaction much sooner than a sum does.
    """

    role = "oracle"
    Settings = OracleSettings
    settings: OracleSettings

    def __init__(self, settings: OracleSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = self.new_lstm()
        # `sees=False` has this encoder ignore the crop features, which go through `self.crop` instead.
        self.objects = self.new_object_encoder(settings.object_size, sees=False)
        self.from_question = nn.Linear(settings.hidden_size, settings.mlp_size, bias=False)
        self.from_target = nn.Linear(2 * settings.object_size, settings.mlp_size)
        self.output = nn.Linear(settings.mlp_size, len(ANSWERS))
        self.crop_units = max(1, settings.mlp_size // 4)
        self.crop = CropEncoder(sizes.crop, self.crop_units) if sizes.crop else None
        if self.is_released:
            # In the code that the paper's authors released, the two terms are one linear layer. Give them
            # torch's default initialisation for that layer, whose bound is 1 / sqrt(its number of inputs).
            bound = (settings.hidden_size + 2 * settings.object_size) ** -0.5
            for parameter in (self.from_question.weight, self.from_target.weight, self.from_target.bias):
                nn.init.uniform_(parameter, -bound, bound)

    def forward(self, questions: Tensor, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return logits [rows, 3], from questions [rows, words] and the targets' boxes and categories."""
        return self.answer(self.encode_question(questions), self.encode_target(boxes, categories))

    def encode_question(self, questions: Tensor) -> Tensor:
        """Return each question's term of the hidden layer [rows, mlp_size]."""
        return self.from_question(self.reader.last(self.embedding, self.lstm, questions))

    def encode_target(self, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return each target's term [rows, mlp_size]. Its last `crop_units` are the embedded crop, if any."""
        target = self.from_target(self.objects(boxes, categories))
        if self.crop is None:
            return target
        return torch.cat([target[..., : -self.crop_units], self.crop(boxes)], -1)

    def answer(self, question: Tensor, target: Tensor) -> Tensor:
        """Return the logits of Yes, No and N/A, from an encoded question and an encoded target."""
        hidden = (question + target).relu()
        if self.crop is not None:
            sums = hidden[..., : -self.crop_units]
            products = (question * target)[..., -self.crop_units :]
            hidden = torch.cat([sums, products], -1)
        return self.output(self.dropout(hidden))


def new_oracle(settings: OracleSettings, sizes: Sizes) -> Oracle:
    """Return an untrained Oracle: a user's own class (a plug-in), or the built-in one."""
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    return Oracle(settings, sizes)
