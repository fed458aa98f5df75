"""A pretrained language model learns to play: from the recorded games, and then by policy gradient.

It needs the `examples` extra and a project that has been pretrained, and downloads the model (30 MB).
The model reads only the dialogue, so it plays blind. The project's supervised Guesser guesses for it.
"""

import copy
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import guesswhat
from guesswhat.tempering import Single, policy_loss

Dialogue = Sequence[tuple[str, str]]
GAMES, TOKENS = 32, 12  # in one update, and in one question
# Each method's temperature, and whether its gradient is the exact one.
METHODS = {"REINFORCE": (1.0, False), "Single-TPG": (1.5, False), "Single-TPG, exact": (1.5, True)}


class Player(torch.nn.Module):
    """Its text is `<end> Is it a dog? No Is it a car? Yes<end>`. The second `<end>` asks for the guess."""

    def __init__(self, name: str, recorded: list[Dialogue]) -> None:
        super().__init__()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, clean_up_tokenization_spaces=False)
        self.tokenizer.pad_token = self.end = self.tokenizer.eos_token
        model: Any = AutoModelForCausalLM.from_pretrained(name).float()
        model.get_input_embeddings().requires_grad_(False)
        head = model.get_output_embeddings().weight
        # Like QGen, it says only what occurs in the recorded games. The Oracle knows no other words.
        self.tokens = self.encode(recorded).input_ids.unique()
        self.body, self.head = model.base_model, torch.nn.Parameter(head[self.tokens].detach())

    def encode(self, dialogues: Sequence[Dialogue], end: str = "", side: str = "left") -> Any:
        texts = [self.end + "".join(f" {asked} {answer}" for asked, answer in own) + end for own in dialogues]
        return self.tokenizer(texts, padding=True, padding_side=side, return_tensors="pt")

    def ask(self, dialogues: list[Dialogue], tau: float, exact: bool) -> tuple[list[str], Tensor, Tensor]:
        """Return the next question of each dialogue, its log-probability, and the entropy at each token."""
        inputs, writing = self.encode(dialogues), torch.ones(len(dialogues), dtype=torch.bool)
        tokens, mask, cache, texts = inputs.input_ids, inputs.attention_mask, None, [""] * len(dialogues)
        log_probs, entropies = list[Tensor](), list[Tensor]()
        while writing.any() and len(log_probs) < TOKENS:
            places = (mask.cumsum(1) - 1).clamp_min(0)[:, -tokens.shape[1] :]
            output = self.body(tokens, attention_mask=mask, position_ids=places, cache=cache)
            logits = output.last_hidden_state[:, -1] @ self.head.T
            drawn, log_prob = Single(tau).sample(logits, tempered_gradient=exact)
            log_probs.append(log_prob * writing.float())
            entropies.append(torch.special.entr(logits.detach().softmax(1)).sum(1)[writing])
            tokens, cache = self.tokens[drawn, None], output.cache
            for row in writing.nonzero()[:, 0].tolist():
                piece = self.tokenizer.decode(tokens[row])
                texts[row] = "" if piece == self.end else texts[row] + piece
                writing[row] = piece != self.end and "?" not in piece
            mask = torch.cat([mask, writing[:, None]], 1)
        return [text.strip() for text in texts], torch.stack(log_probs).sum(0), torch.cat(entropies)


def update(player: Player, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(player.parameters(), 1.0)
    optimizer.step()


def fine_tune(player: Player, recorded: list[Dialogue], steps: int) -> None:
    optimizer = torch.optim.Adam(player.parameters(), 1e-3)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in torch.randint(len(recorded), (steps, GAMES)).tolist():
        inputs = player.encode([recorded[row] for row in rows], player.end, "right")
        is_text = inputs.attention_mask[:, 1:].bool()
        logits = player.body(**inputs).last_hidden_state[:, :-1][is_text] @ player.head.T
        said = torch.searchsorted(player.tokens, inputs.input_ids[:, 1:][is_text])
        update(player, optimizer, torch.nn.functional.cross_entropy(logits, said))
        decay.step()


def reinforce(player: Player, env: Any, tau: float, exact: bool, steps: int) -> Iterator[dict[str, float]]:
    """Yield the measures of each update. Every method meets the same pictures and targets."""
    optimizer = torch.optim.Adam(player.parameters(), 5e-5)
    for step in range(steps):
        (seen, _), going = env.reset(seed=None if step else 0), torch.arange(GAMES)
        log_probs, rewards, entropies = torch.zeros(GAMES), torch.zeros(GAMES), []
        while len(going):
            questions, log_prob, entropy = player.ask([seen["dialogue"][game] for game in going], tau, exact)
            actions = dict(zip(going.tolist(), questions, strict=True))
            seen, reward, ended, _, _ = env.step([actions.get(game, "") for game in range(GAMES)])
            log_probs, rewards = log_probs.index_add(0, going, log_prob), rewards + torch.tensor(reward)
            going = torch.tensor(~ended).nonzero()[:, 0]
            entropies.append(entropy)
        update(player, optimizer, policy_loss(log_probs, rewards, baseline=rewards.mean()))
        if step % 25 == 0:
            click.echo(f"  update {step + 1} of {steps}: won {rewards.mean():.0%}", err=True)
        yield {"train_success": 100 * float(rewards.mean()), "entropy": float(torch.cat(entropies).mean())}


@torch.no_grad()
def validate(name: str, player: Player, project: Path, games: int | None, began: float) -> None:
    """Play greedily. Print the success, the entropy along those games, the training time, and one game."""
    minutes, entropies = (time.monotonic() - began) / 60, []

    def ask(views: list[Any]) -> list[str]:
        questions, _, entropy = player.ask([view.dialogue for view in views], 0.0, False)
        entropies.append(entropy)
        return questions

    score = guesswhat.score(project, ask, split="valid", games=games)
    (low, high), asked, entropy = score.interval, score.games["questions"].mean(), torch.cat(entropies).mean()
    figures = f"{asked:.1f} questions, entropy {entropy:.2f}, {minutes:.0f} min"
    click.echo(f"{name}: {score.success:.1f}% ({low:.1f} to {high:.1f}), {figures}")
    click.echo("    " + " ".join(map(" ".join, score.games["dialogue"][0])))


@click.command(context_settings={"show_default": True})
@click.argument("project", type=click.Path(path_type=Path), default=".")
@click.option("--model", default="EleutherAI/pythia-14m", help="A causal language model.")
@click.option("--tuning", type=click.IntRange(1), default=800, help="Updates on the recorded games.")
@click.option("--steps", type=click.IntRange(1), default=200, help="Updates of each RL method.")
@click.option("--games", type=click.IntRange(1), help="Validate on the first games only.")
@click.option("--out", default="language_model.csv", help="For the curves of RL.")
def main(project: Path, model: str, tuning: int, steps: int, games: int | None, out: str) -> None:
    torch.manual_seed(0)
    env = guesswhat.make_env(project, "train", num_envs=GAMES, autoreset=False)
    won = pd.read_parquet(project / "data/games/train.parquet").query("status == 'success'")
    recorded: list[Dialogue] = [*map(list, map(zip, won["questions"], won["answers"]))]
    start, began, curves = Player(model, recorded), time.monotonic(), {}
    fine_tune(start, recorded, tuning)
    validate("Supervised", start, project, games, began)
    for name, (tau, exact) in METHODS.items():
        torch.manual_seed(0)
        player, began = copy.deepcopy(start), time.monotonic()
        curves[name] = pd.DataFrame(reinforce(player, env, tau, exact, steps), pd.RangeIndex(1, steps + 1))
        validate(name, player, project, games, began)
    pd.concat(curves, names=["method", "update"]).to_csv(out, float_format="%.3f")


if __name__ == "__main__":
    main()
