"""Play a batch of games at once: QGen asks, the Oracle answers, the Guesser guesses."""

import torch
from torch import Tensor

from guesswhat.data.games import append_answers
from guesswhat.data.vocabulary import PAD, STOP, YES
from guesswhat.selfplay.asker import Asker
from guesswhat.selfplay.batch import Batch, Chooser, Played, Scores
from guesswhat.selfplay.choosers import Greedy
from guesswhat.selfplay.players import Players
from guesswhat.settings import GameSettings

EVALUATION_BATCH = 512


class Engine:
    """Plays up to `games` games at a time, with dropout off, on the device that the players are on."""

    def __init__(self, players: Players, rules: GameSettings, games: int = EVALUATION_BATCH) -> None:
        for player in players:
            player.eval()
        players.guesser.lstm.train()  # changes no value, but cuDNN has no backward pass otherwise
        self.players, self.rules, self.games = players, rules, games
        self.asker = Asker(players.qgen, rules, games)

    @torch.no_grad()
    def play(self, batch: Batch, chooser: Chooser | None = None) -> Played:
        """Play any number of games, greedily unless a chooser is given."""
        starts = range(0, len(batch.targets), self.games)
        parts = [
            self._play(batch.take(slice(i, i + self.games)), chooser or Greedy(), False)[0] for i in starts
        ]
        return Played(*map(torch.cat, zip(*parts, strict=True)))

    def play_to_learn(self, batch: Batch, chooser: Chooser) -> tuple[Played, Scores]:
        """Play one batch, and score it. Call `backward` before the engine plays again."""
        played, logits = self._play(batch, chooser, True)
        log_probs, entropy = self.asker.score(played.words)
        return played, Scores(
            log_probs, logits.log_softmax(1).gather(1, played.guesses[:, None])[:, 0], entropy
        )

    def _play(self, batch: Batch, chooser: Chooser, learn: bool) -> tuple[Played, Tensor]:
        words, questions, answers = self._talk(batch, chooser, learn)
        logits = self.players.guesser(append_answers(questions, answers), batch.objects)
        guesses = chooser.guess(logits)
        return Played(words, questions, answers, guesses, guesses == batch.targets), logits

    @torch.no_grad()
    def _talk(self, batch: Batch, chooser: Chooser, learn: bool) -> tuple[Tensor, Tensor, Tensor]:
        oracle, turns = self.players.oracle, self.rules.max_questions
        games = torch.arange(len(batch.targets), device=batch.targets.device)  # those still going
        seen = oracle.see(
            batch.objects.boxes[games, batch.targets], batch.objects.categories[games, batch.targets]
        )
        words = games.new_full((len(games), turns, self.rules.max_words), PAD)
        questions, answers = words.clone(), games.new_full((len(games), turns), PAD)

        self.asker.begin(batch.features, learn)
        for turn in range(turns):
            words[:, turn] = self.asker.ask(games, chooser)
            # `<stop>` ends the dialogue wherever it comes; words before it are not asked.
            games = games[(words[games, turn] != STOP).all(1)]  # waits for the GPU
            if not len(games):
                break
            questions[games, turn] = asked = words[games, turn]
            answers[games, turn] = YES + oracle.answer(oracle.hear(asked), seen[games]).argmax(1)
            if turn + 1 < turns:
                self.asker.listen(append_answers(questions[:, turn], answers[:, turn]))
        return words, questions, answers
