"""Play a batch of games at once: QGen asks, the Oracle answers, the Guesser guesses."""

import torch
from torch import Tensor

from guesswhat.data.games import append_answers
from guesswhat.data.vocabulary import PAD, STOP
from guesswhat.models.qgen import QGen
from guesswhat.models.search import Search
from guesswhat.selfplay.answerer import Answerer
from guesswhat.selfplay.asker import Asker
from guesswhat.selfplay.batch import Batch, Chooser, Played, Scores
from guesswhat.selfplay.choosers import Greedy
from guesswhat.selfplay.players import Players
from guesswhat.selfplay.stepwise import SearchingAsker, StepwiseAsker
from guesswhat.settings import GameSettings

EVALUATION_BATCH = 512


class Engine:
    """Plays up to `games` games at a time, with dropout off, on the device that the players are on.

    On a CPU, finished questions and games leave the batch. On a GPU, or with `fixed`, they are masked: the
    same operations run on the same shapes whatever is said, so the host never waits for a result, and a
    step can be captured as a CUDA graph. The Oracle's weights must not change while the engine is in use.
    """

    def __init__(
        self,
        players: Players,
        rules: GameSettings,
        games: int = EVALUATION_BATCH,
        fixed: bool = False,
        search: Search | None = None,
    ) -> None:
        for player in players:
            player.eval()
        players.guesser.lstm.train()  # changes no value, but cuDNN has no backward pass otherwise
        qgen = players.qgen
        fixed = (fixed or qgen.output.weight.is_cuda) and qgen.settings.has_fixed_shapes
        self.players, self.rules, self.games, self.fixed = players, rules, games, fixed
        self.asker = Asker(qgen, rules, games, fixed) if type(qgen) is QGen else StepwiseAsker(qgen, rules)
        search = search or Search(max_words=rules.max_words)
        is_greedy = (
            search.beam == search.min_words == len(qgen.backward) == 1 and not qgen.settings.no_repeats
        )
        self.searcher = None if is_greedy else SearchingAsker(qgen, rules, search)
        self.answerer = Answerer(players.oracle, rules.max_words, fixed)

    @torch.no_grad()
    def play(self, batch: Batch, chooser: Chooser | None = None) -> Played:
        """Play any number of games, by search unless a chooser is given."""
        starts = range(0, len(batch.targets), self.games)
        parts = [self._play(batch.take(slice(i, i + self.games)), chooser, False)[0] for i in starts]
        return Played(*map(torch.cat, zip(*parts, strict=True)))

    def play_to_learn(self, batch: Batch, chooser: Chooser) -> tuple[Played, Scores]:
        """Play one batch, and score it. Call `backward` before the engine plays again."""
        played, logits = self._play(batch, chooser, True)
        log_probs, entropy = self.asker.score(played.words)
        return played, Scores(
            log_probs, logits.log_softmax(1).gather(1, played.guesses[:, None])[:, 0], entropy
        )

    def _play(self, batch: Batch, chooser: Chooser | None, learn: bool) -> tuple[Played, Tensor]:
        asker = self.asker if chooser else self.searcher or self.asker
        chooser = chooser or Greedy()
        words, questions, answers = self._talk(batch, asker, chooser, learn)
        logits = self.players.guesser(append_answers(questions, answers), batch.objects, self.fixed)
        guesses = chooser.guess(logits)
        return Played(words, questions, answers, guesses, guesses == batch.targets), logits

    @torch.no_grad()
    def _talk(
        self, batch: Batch, asker: Asker | StepwiseAsker, chooser: Chooser, learn: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        turns, every = self.rules.max_questions, torch.arange(len(batch.targets), device=batch.targets.device)
        words = every.new_full((len(every), turns, self.rules.max_words), PAD)
        questions, answers = words.clone(), every.new_full((len(every), turns), PAD)
        games, going = every, torch.ones_like(every, dtype=torch.bool)
        guesser = self.players.guesser

        asker.begin(batch.features, learn)
        self.answerer.begin(batch)
        for turn in range(turns):
            drawn, said = asker.ask(games, chooser)
            words[:, turn] = drawn * going[:, None]
            # `<stop>` ends the dialogue wherever it comes; words before it are not asked.
            going = going & (said != STOP).all(1)
            if not self.fixed and not len(games := going.nonzero()[:, 0]):
                break
            questions[:, turn] = asked = said * going[:, None]
            answers[games, turn] = self.answerer.answer(asked[games], games) * going[games]
            if turn + 1 == turns:
                break
            if guesser.settings.stop_at and not learn:
                facts = append_answers(questions[games, : turn + 1], answers[games, : turn + 1])
                going[games] &= ~guesser.is_sure(facts, batch.objects.take(games), self.fixed)
                if not self.fixed and not len(games := going.nonzero()[:, 0]):
                    break
            asker.listen(append_answers(asked, answers[:, turn]))
        return words, questions, answers
