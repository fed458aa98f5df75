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
METHODS = {  # the temperature, and whether the gradient is the exact one
    "REINFORCE": (1.0, False),
    "Single-TPG": (1.5, False),
    "Single-TPG, exact gradient": (1.5, True),
}


class Player:
    """Its text is `<end> Is it a dog? No Is it a car? Yes<end>`. The second `<end>` asks for the guess."""

    def __init__(self, name: str) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, clean_up_tokenization_spaces=False)
        self.tokenizer.pad_token = self.end = self.tokenizer.eos_token
        self.model: Any = AutoModelForCausalLM.from_pretrained(name).float().eval()
        for table in (self.model.get_input_embeddings(), self.model.get_output_embeddings()):
            table.requires_grad_(False)  # they are most of a small model's weights, and of its time

    def prompt(self, dialogue: Dialogue) -> str:
        return self.end + "".join(f" {question} {answer}" for question, answer in dialogue)

    def ask(
        self, dialogues: Sequence[Dialogue], tau: float, exact: bool = False
    ) -> tuple[list[str], Tensor, Tensor]:
        """Return the next question of each dialogue, its log-probability, and the entropy at each token."""
        inputs = self.tokenizer(
            [*map(self.prompt, dialogues)], padding=True, padding_side="left", return_tensors="pt"
        )
        tokens, mask, cache = inputs.input_ids, inputs.attention_mask, None
        writing, texts = torch.ones(len(dialogues), dtype=torch.bool), [""] * len(dialogues)
        log_probs, entropies = torch.zeros(len(dialogues)), []
        for _ in range(TOKENS):
            places = (mask.cumsum(1) - 1).clamp_min(0)[:, -tokens.shape[1] :]
            output = self.model.base_model(tokens, attention_mask=mask, position_ids=places, cache=cache)
            rows = writing.nonzero()[:, 0]
            logits = self.model.get_output_embeddings()(output.last_hidden_state[rows, -1])
            drawn, log_prob = Single(tau).sample(logits, tempered_gradient=exact)
            log_probs = log_probs.index_add(0, rows, log_prob)
            entropies.append(torch.special.entr(logits.detach().softmax(1)).sum(1))
            for row, piece in zip(rows.tolist(), self.tokenizer.batch_decode(drawn[:, None]), strict=True):
                texts[row] = "" if piece == self.end else texts[row] + piece
                writing[row] = piece != self.end and "?" not in piece
            if not writing.any():
                break
            tokens, cache = (
                rows.new_zeros(len(texts)).index_copy(0, rows, drawn)[:, None],
                output.cache,
            )
            mask = torch.cat([mask, writing[:, None]], 1)
        return [text.strip() for text in texts], log_probs, torch.cat(entropies)


def fine_tune(player: Player, project: Path, steps: int) -> None:
    """Learn the text of the recorded games that were won."""
    games = pd.read_parquet(project / "data/games/train.parquet").query("status == 'success'")
    texts = [
        player.prompt([*zip(*turns, strict=True)]) + player.end
        for turns in zip(games.questions, games.answers, strict=True)
    ]
    optimizer = torch.optim.Adam(player.model.parameters(), 1e-3)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in torch.randint(len(texts), (steps, GAMES)).tolist():
        inputs = player.tokenizer(
            [texts[row] for row in rows], padding=True, padding_side="right", return_tensors="pt"
        )
        is_text = inputs.attention_mask[:, 1:].bool()
        logits = player.model.get_output_embeddings()(
            player.model.base_model(**inputs).last_hidden_state[:, :-1][is_text]
        )
        update(optimizer, player, torch.nn.functional.cross_entropy(logits, inputs.input_ids[:, 1:][is_text]))
        decay.step()


def reinforce(
    player: Player, env: Any, tau: float, exact: bool, steps: int, lr: float
) -> Iterator[dict[str, float]]:
    """Yield the measures of each update. Every method meets the same pictures and targets."""
    optimizer = torch.optim.Adam(player.model.parameters(), lr)
    for step in range(steps):
        seen, _ = env.reset(seed=0 if step == 0 else None)
        going, log_probs, rewards, entropies = torch.arange(GAMES), torch.zeros(GAMES), torch.zeros(GAMES), []
        while len(going):
            questions, log_prob, entropy = player.ask([seen["dialogue"][game] for game in going], tau, exact)
            log_probs = log_probs.index_add(0, going, log_prob)
            entropies.append(entropy)
            actions = dict(zip(going.tolist(), questions, strict=True))
            seen, reward, ended, _, _ = env.step([actions.get(game, "") for game in range(GAMES)])
            rewards += torch.from_numpy(reward)
            going = torch.from_numpy(~ended).nonzero()[:, 0]
        update(optimizer, player, policy_loss(log_probs, rewards, baseline=rewards.mean()))
        if step % 10 == 0:
            click.echo(f"  update {step + 1} of {steps}: won {rewards.mean():.0%}", err=True)
        yield {
            "train_success": 100 * float(rewards.mean()),
            "entropy": float(torch.cat(entropies).mean()),
        }


def update(optimizer: torch.optim.Optimizer, player: Player, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(player.model.parameters(), 1.0)
    optimizer.step()


@torch.no_grad()
def validate(name: str, player: Player, project: Path, games: int | None, began: float) -> None:
    """Play greedily, and print the success and the entropy along those games."""
    minutes, entropies = (time.monotonic() - began) / 60, []

    def ask(views: list[Any]) -> list[str]:
        questions, _, entropy = player.ask([view.dialogue for view in views], tau=0.0)
        entropies.append(entropy)
        return questions

    score = guesswhat.score(project, ask, split="valid", games=games)
    asked = score.games["questions"].mean()
    click.echo(
        f"{name}: {score.success:.1f}% ({score.interval[0]:.1f} to {score.interval[1]:.1f}), "
        f"{asked:.1f} questions, entropy {torch.cat(entropies).mean():.2f}, {minutes:.0f} min"
    )
    click.echo("    " + " ".join(map(" ".join, score.games["dialogue"][0])))


@click.command(context_settings={"show_default": True})
@click.argument("project", type=click.Path(path_type=Path), default=".")
@click.option("--model", default="EleutherAI/pythia-14m", help="A causal language model.")
@click.option(
    "--fine-tune", "tuning", type=click.IntRange(1), default=200, help="Updates on the recorded games."
)
@click.option("--steps", type=click.IntRange(1), default=120, help="Updates of each RL method.")
@click.option("--lr", default=5e-5, help="Adam's rate in RL.")
@click.option("--games", type=click.IntRange(1), help="Validate on the first games only.")
@click.option("--out", default="language_model.csv", help="For the curves of RL.")
def main(project: Path, model: str, tuning: int, steps: int, lr: float, games: int | None, out: str) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # a confident softmax is full of denormal numbers, which slow a CPU down
    env = guesswhat.make_env(project, "train", num_envs=GAMES, autoreset=False)
    start, began, curves = Player(model), time.monotonic(), {}
    fine_tune(start, project, tuning)
    validate("Supervised", start, project, games, began)
    for name, (tau, exact) in METHODS.items():
        torch.manual_seed(0)
        player, began = copy.deepcopy(start), time.monotonic()
        curves[name] = pd.DataFrame(
            reinforce(player, env, tau, exact, steps, lr), pd.RangeIndex(1, steps + 1)
        )
        validate(name, player, project, games, began)
    pd.concat(curves, names=["method", "update"]).to_csv(out, float_format="%.3f")


if __name__ == "__main__":
    main()
