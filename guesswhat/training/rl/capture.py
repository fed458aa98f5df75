"""Replay an RL step as a CUDA graph: one launch in place of thousands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from guesswhat.game.batch import Batch
from guesswhat.training.rl.policy_gradient import Learner

WARM_UP = 3


class CudaGraph:
    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator
        # A stream of its own: graphs captured on one stream share cuBLAS's workspace, and cannot overlap.
        self.stream = torch.cuda.Stream(generator.device)

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        outer = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(outer)
        with torch.cuda.stream(self.stream):
            yield
        outer.wait_stream(self.stream)

    def capture(self, step: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Record `step` without running it. Return what runs it, and where its result will be."""
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # later versions find the generator themselves, and deprecate this
            graph.register_generator_state(self.generator)
        with torch.cuda.graph(graph, stream=self.stream):
            result = step()
        return graph.replay, result


class CapturedStep:
    """Stands in for `learner.step`, and learns the same. The learner must play in fixed shapes."""

    def __init__(self, learner: Learner, graph: CudaGraph) -> None:
        self.learner, self.graph, self.steps = learner, graph, 0

    def __call__(self, batch: Batch) -> Tensor:
        if len(batch.targets) != self.learner.settings.batch_size:  # the short end of an epoch
            return self.learner.step(batch)
        self.steps += 1
        if self.steps <= WARM_UP:  # real steps, in which the optimiser and the libraries set themselves up
            with self.graph.warming_up():
                return self.learner.step(batch)
        if self.steps == WARM_UP + 1:
            self.batch = batch.take(torch.arange(len(batch.targets), device=batch.targets.device))  # a copy
            self.replay, self.result = self.graph.capture(lambda: self.learner.step(self.batch))
        for kept, new in zip(_tensors(self.batch), _tensors(batch), strict=True):
            kept.copy_(new)
        self.replay()
        return self.result.clone()


def _tensors(batch: Batch) -> tuple[Tensor, ...]:
    return batch.features, *batch.objects, batch.targets
