"""The example plug-ins of docs/extending.md, so that tests run the very code that users are shown."""

import re

from tests.support.imports import ROOT

_MANUAL = (ROOT / "docs/extending.md").read_text()
# The source of each example, by its module's name. An example begins with a line such as `# plugins/deep.py`.
DOCUMENTED = dict(re.findall(r"```python\n# plugins/(\w+)\.py\n(.*?)```", _MANUAL, re.S))

# A learner, as the source of plugins/keeper.py.
KEEPER = '''
from collections import deque
import torch
from guesswhat.extending import Learner

class Keeper(Learner):
    """Keeps one of everything, and lets each change the weights."""

    def __init__(self, context, clip=1.0):
        super().__init__(context)
        self.value = torch.nn.Linear(self.players.qgen.settings.hidden_size, 1)
        self.scale = torch.nn.Parameter(torch.ones(()))
        self.optimizers = [torch.optim.Adam([*self.value.parameters(), self.scale], 0.1)]
        self.buffer = deque(maxlen=2)
        self.counts = {"steps": 0}
        self.weight = clip
        self.trace = torch.zeros(())
        self.dice = torch.Generator().manual_seed(1)

    def learn(self, batch):
        self.buffer.append(self.play(batch))
        self.counts["steps"] += 1
        self.weight *= 0.9
        self.trace = 0.5 * self.trace + torch.rand((), generator=self.dice)
        for played in self.buffer:
            error = played.returns - self.scale * self.value(played.states)[:, :, 0]
            self.optimizers[0].zero_grad()
            error.square().mean().backward()
            self.optimizers[0].step()
            factor = self.weight + self.trace + 1 / self.counts["steps"]
            self.update(-(self.score(played).log_probs * (error.detach() + factor)[:, :, None]).sum())
        self.log(weight=self.weight)
'''
