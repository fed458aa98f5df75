"""A pretrained language model learns to play: from the recorded games, and then by policy gradient.

It needs the `examples` extra and a project that has been pretrained, and downloads the model (30 MB).
The model reads only the dialogue, so it plays blind. The project's supervised Guesser guesses for it.
"""

import copy
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer

import guesswhat
from guesswhat.tempering import Single, policy_loss, tempered_log_probs

# Otherwise transformers asks a public service to convert a repository that has only a .bin file.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"

Dialogue = Sequence[tuple[str, str]]
GAMES, TOKENS = 32, 12  # in one update, and in one question
RATE = 1e-5  # Adam's, in RL
# Each method's temperature, and whether its gradient is the exact one.
METHODS = {"REINFORCE": (1.0, False), "Single-TPG": (1.5, False), "Single-TPG, exact": (1.5, True)}


class Player(torch.nn.Module):
    """Its text is `<end> Is it a dog? No Is it a car? Yes<end>`. The second `<end>` asks for the guess."""

    def __init__(self, name: str, recorded: list[Dialogue]) -> None:
        super().__init__()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, clean_up_tokenization_spaces=False)
        self.end, model = self.tokenizer.eos_token_id, AutoModelForCausalLM.from_pretrained(name).float()
        model.get_input_embeddings().requires_grad_(False)
        # Like QGen, it says only what occurs in the recorded games. The Oracle knows no other words.
        self.tokens = torch.tensor(
            sorted({token for dialogue in recorded for token in self.encode(dialogue)})
        )
        self.body, head = model.base_model, model.get_output_embeddings().weight
        self.head = torch.nn.Parameter(head[self.tokens].detach())

    def encode(self, dialogue: Dialogue) -> list[int]:
        text = "".join(f" {question} {answer}" for question, answer in dialogue)
        return [self.end, *self.tokenizer.encode(text, add_special_tokens=False)]

    def decode(self, question: list[int]) -> str:
        return "" if question[-1] == self.end else self.tokenizer.decode(question).strip()

    @torch.no_grad()
    def ask(self, texts: list[list[int]], tau: float) -> tuple[list[list[int]], list[float]]:
        """Return the tokens of each text's next question, and the untempered entropy at each token."""
        tokens, cache, entropies = padded(texts, -1, "left"), None, []
        mask, writing, questions = tokens >= 0, [*range(len(texts))], [list[int]() for _ in texts]
        while writing and len(questions[writing[0]]) < TOKENS:
            places = (mask.cumsum(1) - 1).clamp_min(0)[:, -tokens.shape[1] :]
            output = self.body(tokens.clamp_min(0), attention_mask=mask, position_ids=places, cache=cache)
            logits = output.last_hidden_state[:, -1] @ self.head.T
            tokens, cache = self.tokens[Single(tau).sample(logits)[0], None], output.cache
            entropies += torch.special.entr(logits[writing].softmax(1)).sum(1).tolist()
            for row in writing:
                questions[row].append(int(tokens[row]))
            writing = [
                row for row in writing if tokens[row] != self.end and "?" not in self.decode(questions[row])
            ]
            mask = torch.cat([mask, mask[:, -1:]], 1)
        return questions, entropies

    def log_probs(self, texts: list[list[int]], tau: float = 1.0) -> Tensor:
        """Return the log-probability of each token but the first, [texts, tokens]. Padding has 0."""
        tokens = padded(texts, -1)
        logits = self.body(tokens[:, :-1].clamp_min(0)).last_hidden_state @ self.head.T
        said = torch.searchsorted(self.tokens, tokens[:, 1:].contiguous()).clamp_max(len(self.tokens) - 1)
        return tempered_log_probs(logits, said, tau) * (tokens[:, 1:] >= 0)


def padded(rows: list[list[int]], value: int, side: str = "right") -> Tensor:
    return pad_sequence([*map(torch.tensor, rows)], True, value, side)


def update(player: Player, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(player.parameters(), 1.0)
    optimizer.step()


def fine_tune(player: Player, recorded: list[Dialogue], steps: int) -> None:
    optimizer = torch.optim.Adam(player.parameters(), 1e-3)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in torch.randint(len(recorded), (steps, GAMES)).tolist():
        texts = [[*player.encode(recorded[row]), player.end] for row in rows]
        update(player, optimizer, -player.log_probs(texts).sum() / sum(map(len, texts)))
        decay.step()


def reinforce(player: Player, env: Any, tau: float, exact: bool, steps: int) -> Iterator[dict[str, float]]:
    """Yield the measures of each update. Every method meets the same pictures and targets."""
    optimizer = torch.optim.Adam(player.parameters(), RATE)
    for step in range(steps):
        env.reset(seed=None if step else 0)
        texts, drawn = [[player.end] for _ in range(GAMES)], [list[int]() for _ in range(GAMES)]
        going, rewards, entropies = [*range(GAMES)], np.zeros(GAMES), list[float]()
        while going:
            questions, entropy = player.ask([texts[game] for game in going], tau)
            actions = dict(zip(going, map(player.decode, questions), strict=True))
            seen, reward, ended, _, _ = env.step([actions.get(game, "") for game in range(GAMES)])
            for game, question in zip(going, questions, strict=True):
                heard = "" if ended[game] else f" {seen['dialogue'][game][-1][1]}"
                answer = player.tokenizer.encode(heard, add_special_tokens=False)
                texts[game] += question + answer
                drawn[game] += [1] * len(question) + [0] * len(answer)  # the answers are not its actions
            going = [game for game in going if not ended[game]]
            rewards += reward
            entropies += entropy
        # The paper draws at the temperature, and takes the gradient of the untempered log-probability.
        log_probs = player.log_probs(texts, tau if exact else 1.0) * padded(drawn, 0)
        update(player, optimizer, policy_loss(log_probs, rewards, baseline=rewards.mean()))
        if step % 25 == 0:
            click.echo(f"  update {step + 1} of {steps}: won {rewards.mean():.0%}", err=True)
        yield {"train_success": 100 * rewards.mean(), "entropy": fmean(entropies)}


def validate(name: str, player: Player, project: Path, games: int | None) -> None:
    """Play greedily, and then drawing at temperature 1. Print success, questions and entropy."""

    def ask(views: list[Any]) -> list[str]:
        questions, entropy = player.ask([player.encode(view.dialogue) for view in views], tau)
        entropies.extend(entropy)
        return [*map(player.decode, questions)]

    for play, tau in (("greedy", 0.0), ("sampled", 1.0)):  # noqa: B007
        entropies: list[float] = []
        score = guesswhat.score(project, ask, split="valid", games=games)
        (low, high), asked = score.interval, score.games["questions"].mean()
        figures = f"{asked:.1f} questions, entropy {fmean(entropies):.2f}"
        click.echo(f"{name}, {play}: {score.success:.1f}% ({low:.1f} to {high:.1f}), {figures}")
        click.echo("    " + " ".join(map(" ".join, score.games["dialogue"][0])))


@click.command(context_settings={"show_default": True})
@click.argument("project", type=click.Path(path_type=Path), default=".")
@click.option("--model", default="EleutherAI/pythia-14m", help="A causal language model.")
@click.option("--tuning", type=click.IntRange(1), default=800, help="Updates on the recorded games.")
@click.option("--steps", type=click.IntRange(1), default=80, help="Updates of each RL method.")
@click.option("--games", type=click.IntRange(1), help="Validate on a sample of so many games.")
@click.option("--out", default="language_model.csv", help="For the curves of RL.")
def main(project: Path, model: str, tuning: int, steps: int, games: int | None, out: str) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # a confident softmax is full of denormal numbers, which slow a CPU
    env = guesswhat.make_env(project, "train", num_envs=GAMES, autoreset=False)
    won = pd.read_parquet(project / "data/games/train.parquet").query("status == 'success'")
    recorded: list[Dialogue] = [*map(list, map(zip, won["questions"], won["answers"]))]
    start, curves = Player(model, recorded), {}
    fine_tune(start, recorded, tuning)
    validate("Supervised", start, project, games)
    for name, (tau, exact) in METHODS.items():
        torch.manual_seed(0)
        player, began = copy.deepcopy(start), time.monotonic()
        curves[name] = pd.DataFrame(reinforce(player, env, tau, exact, steps), pd.RangeIndex(1, steps + 1))
        click.echo(f"{name} trained for {(time.monotonic() - began) / 60:.0f} min")
        validate(name, player, project, games)
    pd.concat(curves, names=["method", "update"]).to_csv(out, float_format="%.3f")


if __name__ == "__main__":
    main()
