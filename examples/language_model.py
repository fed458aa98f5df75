"""A pretrained language model learns to ask questions: first from the recorded games, and then by RL.

Run it in a project whose pipeline has finished. It downloads the model (30 MB). The model reads only the
dialogue, so it plays without seeing the picture. The project's supervised Guesser guesses for it.
"""

import copy
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer

import guesswhat
from guesswhat.notebook import QuestionerView
from guesswhat.tempering import Single, policy_loss, tempered_log_probs

# Otherwise transformers asks a public service to convert a repository that has only a .bin file.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"

Dialogue = Sequence[tuple[str, str]]  # questions and their answers
Tokens = list[int]

GAMES_PER_UPDATE = 32
MAX_QUESTION_TOKENS = 12
RL_LEARNING_RATE = 1e-5
PADDING = -1


class Method(NamedTuple):
    tau: float  # the temperature at which tokens are drawn
    has_exact_gradient: bool = False  # if not, the gradient is the paper's: that of the untempered policy


METHODS = {
    "REINFORCE": Method(1.0),
    "Single-TPG": Method(1.5),
    "Single-TPG, exact": Method(1.5, has_exact_gradient=True),
}


class Player(torch.nn.Module):
    """A causal language model as the questioner.

    It reads a game as the text `<end> Is it a dog? No Is it a car? Yes<end>`. By writing the second `<end>`,
    it ends the dialogue and asks for the guess.
    """

    def __init__(self, name: str, recorded: list[Dialogue]) -> None:
        super().__init__()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, clean_up_tokenization_spaces=False)
        self.end_token = self.tokenizer.eos_token_id
        model = AutoModelForCausalLM.from_pretrained(name).float()
        model.get_input_embeddings().requires_grad_(False)
        self.body = model.base_model

        # Like QGen, it may write only the tokens of the recorded games, since the Oracle knows no other
        # words. Its output layer keeps a row for each of those, so an action is an index into this list.
        used_tokens = {token for dialogue in recorded for token in self.encode(dialogue)}
        self.allowed_tokens = torch.tensor(sorted(used_tokens))
        self.head = torch.nn.Parameter(model.get_output_embeddings().weight[self.allowed_tokens].detach())

    def tokenize(self, text: str) -> Tokens:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def encode(self, dialogue: Dialogue) -> Tokens:
        text = "".join(f" {question} {answer}" for question, answer in dialogue)
        return [self.end_token, *self.tokenize(text)]

    def decode(self, question: Tokens) -> str:
        """Return a question as text. The text is empty if the model has ended the dialogue instead."""
        return "" if question[-1] == self.end_token else self.tokenizer.decode(question).strip()

    @torch.no_grad()
    def ask(self, histories: list[Tokens], tau: float) -> tuple[list[Tokens], list[float]]:
        """Return each game's next question, and the untempered entropy at every token that was written."""
        new_tokens = padded(histories, PADDING, side="left")  # [games, tokens]
        is_token = new_tokens != PADDING
        cache = None
        questions: list[Tokens] = [[] for _ in histories]
        entropies = []
        unfinished = list(range(len(histories)))
        for _ in range(MAX_QUESTION_TOKENS):
            positions = (is_token.cumsum(1) - 1).clamp_min(0)
            output = self.body(
                new_tokens.clamp_min(0),
                attention_mask=is_token,
                position_ids=positions[:, -new_tokens.shape[1] :],
                cache=cache,
            )
            cache = output.cache
            logits = output.last_hidden_state[:, -1] @ self.head.T  # [games, allowed tokens]
            actions, _ = Single(tau).sample(logits)
            new_tokens = self.allowed_tokens[actions, None]  # [games, 1]
            is_token = torch.cat([is_token, torch.ones_like(new_tokens, dtype=torch.bool)], 1)

            entropies += torch.special.entr(logits[unfinished].softmax(1)).sum(1).tolist()
            for game in unfinished:
                questions[game].append(int(new_tokens[game]))
            unfinished = [game for game in unfinished if not self._is_finished(questions[game])]
            if not unfinished:
                break
        return questions, entropies

    def _is_finished(self, question: Tokens) -> bool:
        return question[-1] == self.end_token or "?" in self.decode(question)

    def log_probs(self, texts: list[Tokens], tau: float = 1.0) -> Tensor:
        """Return the log-probability of each token but the first, as [texts, tokens]. Padding has 0."""
        tokens = padded(texts, PADDING)
        inputs = tokens[:, :-1].clamp_min(0)
        targets = tokens[:, 1:].contiguous()
        logits = self.body(inputs).last_hidden_state @ self.head.T
        actions = torch.searchsorted(self.allowed_tokens, targets).clamp_max(len(self.allowed_tokens) - 1)
        return tempered_log_probs(logits, actions, tau) * (targets != PADDING)


def padded(rows: list[list[int]], value: int, side: str = "right") -> Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side)


def update(player: Player, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(player.parameters(), 1.0)
    optimizer.step()


def fine_tune(player: Player, recorded: list[Dialogue], steps: int) -> None:
    """Train the model to predict the tokens of the recorded dialogues."""
    optimizer = torch.optim.Adam(player.parameters(), 1e-3)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in torch.randint(len(recorded), (steps, GAMES_PER_UPDATE)).tolist():
        texts = [[*player.encode(recorded[row]), player.end_token] for row in rows]
        token_count = sum(len(text) for text in texts)
        update(player, optimizer, -player.log_probs(texts).sum() / token_count)
        decay.step()


class PlayedGames(NamedTuple):
    texts: list[Tokens]  # each whole dialogue
    is_action: list[list[int]]  # for each token but the first: 1 if the model wrote it, and 0 for an answer
    rewards: Any  # [games]
    entropies: list[float]  # at every token that the model wrote


def play_games(player: Player, env: Any, tau: float) -> PlayedGames:
    """Play the games of a vector environment that has just been reset."""
    texts = [[player.end_token] for _ in range(env.num_envs)]
    is_action: list[list[int]] = [[] for _ in range(env.num_envs)]
    rewards = np.zeros(env.num_envs)
    entropies = []
    unfinished = list(range(env.num_envs))
    while unfinished:
        questions, new_entropies = player.ask([texts[game] for game in unfinished], tau)
        entropies += new_entropies
        actions = [""] * env.num_envs  # a finished game ignores its action
        for game, question in zip(unfinished, questions, strict=True):
            actions[game] = player.decode(question)

        observations, new_rewards, has_ended, _, _ = env.step(actions)
        rewards += new_rewards
        for game, question in zip(unfinished, questions, strict=True):
            answer = []
            if not has_ended[game]:
                _, answer_text = observations["dialogue"][game][-1]
                answer = player.tokenize(f" {answer_text}")
            texts[game] += question + answer
            is_action[game] += [1] * len(question) + [0] * len(answer)
        unfinished = [game for game in unfinished if not has_ended[game]]
    return PlayedGames(texts, is_action, rewards, entropies)


def reinforce(player: Player, env: Any, method: Method, steps: int) -> Iterator[dict[str, float]]:
    """Train by policy gradient, and yield each update's measures. Every method meets the same games."""
    optimizer = torch.optim.Adam(player.parameters(), RL_LEARNING_RATE)
    for step in range(steps):
        env.reset(seed=0 if step == 0 else None)
        played = play_games(player, env, method.tau)
        # The paper draws at the temperature, but takes the gradient of the untempered log-probability.
        log_probs = player.log_probs(played.texts, method.tau if method.has_exact_gradient else 1.0)
        log_probs = log_probs * padded(played.is_action, 0)
        success = played.rewards.mean()
        update(player, optimizer, policy_loss(log_probs, played.rewards, baseline=success))
        if step % 25 == 0:
            click.echo(f"  update {step + 1} of {steps}: won {success:.0%}", err=True)
        yield {"train_success": 100 * success, "entropy": fmean(played.entropies)}


def validate(name: str, player: Player, project: Path, games: int | None, tau: float) -> None:
    """Play the validation games at this temperature. Print the scores, and the first dialogue."""
    entropies = []

    def ask(views: list[QuestionerView]) -> list[str]:
        questions, new_entropies = player.ask([player.encode(view.dialogue) for view in views], tau)
        entropies.extend(new_entropies)
        return [player.decode(question) for question in questions]

    score = guesswhat.score(project, ask, split="valid", games=games)
    low, high = score.interval
    click.echo(
        f"{name}, {'sampled' if tau else 'greedy'}: {score.success:.1f}% ({low:.1f} to {high:.1f}), "
        f"{score.games['questions'].mean():.1f} questions, entropy {fmean(entropies):.2f}"
    )
    turns = [f"{question} {answer}" for question, answer in score.games["dialogue"][0]]
    click.echo("    " + " ".join(turns))


def recorded_dialogues(project: Path) -> list[Dialogue]:
    """Return the dialogues of the training games that were won."""
    won = pd.read_parquet(project / "data/games/train.parquet").query("status == 'success'")
    games = zip(won["questions"], won["answers"], strict=True)
    return [list(zip(questions, answers, strict=True)) for questions, answers in games]


@click.command(context_settings={"show_default": True})
@click.argument("project", type=click.Path(path_type=Path), default=".")
@click.option("--model", default="EleutherAI/pythia-14m", help="A causal language model.")
@click.option("--tuning", type=click.IntRange(1), default=800, help="Updates on the recorded games.")
@click.option("--steps", type=click.IntRange(1), default=80, help="Updates of each RL method.")
@click.option("--games", type=click.IntRange(1), help="Validate on a sample of so many games.")
@click.option("--out", default="language_model.csv", help="The file for the learning curves of RL.")
def main(project: Path, model: str, tuning: int, steps: int, games: int | None, out: str) -> None:
    """Fine-tune a language model on the games of PROJECT, and then train a copy of it with each method."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # a confident softmax is full of denormal numbers, which slow a CPU
    env = guesswhat.make_env(project, "train", num_envs=GAMES_PER_UPDATE, autoreset=False)
    recorded = recorded_dialogues(project)
    supervised = Player(model, recorded)
    fine_tune(supervised, recorded, tuning)
    for tau in (0.0, 1.0):
        validate("Supervised", supervised, project, games, tau)

    curves = {}
    for name, method in METHODS.items():
        torch.manual_seed(0)
        player = copy.deepcopy(supervised)
        began = time.monotonic()
        curves[name] = pd.DataFrame(reinforce(player, env, method, steps), index=pd.RangeIndex(1, steps + 1))
        click.echo(f"{name} trained for {(time.monotonic() - began) / 60:.0f} min")
        for tau in (0.0, 1.0):
            validate(name, player, project, games, tau)
    pd.concat(curves, names=["method", "update"]).to_csv(out, float_format="%.3f")


if __name__ == "__main__":
    main()
