"""Tempered Policy Gradient outside the game: teach distilgpt2 to bring up an animal.

It needs the `examples` extra, and downloads the model (350 MB). It writes the curves as CSV and PNG.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pandas as pd
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from guesswhat.tempering import Dynamic, Parallel, Schedule, Single, policy_loss

MODEL, PROMPT, WORDS, TEXTS = "distilbert/distilgpt2", "On the farm we saw a", 6, 32
ANIMAL = re.compile(r"\b(bear|bird|cat|chicken|cow|deer|dog|duck|fox|goat|horse|pig|rabbit|sheep|wolf)s?\b")


def train(schedule: Schedule, tokenizer: Any, steps: int) -> Iterator[tuple[float, str]]:
    """Yield each step's mean reward, and one of its texts."""
    torch.manual_seed(0)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)
    optimizer = torch.optim.Adam(model.transformer.h[-1].requires_grad_().parameters(), 2e-4)
    prompt = torch.tensor([tokenizer.encode(PROMPT)]).expand(TEXTS, -1)
    for _ in range(steps):
        inputs, cache, words, log_probs = prompt, None, [], []
        for _ in range(WORDS):
            output = model(inputs, past_key_values=cache, logits_to_keep=1)
            word, log_prob = schedule.sample(output.logits[:, -1])
            inputs, cache = word[:, None], output.past_key_values
            words.append(word)
            log_probs.append(log_prob)
        said = torch.stack(words, 1)
        texts = tokenizer.batch_decode(said)
        rewards = torch.tensor([float(bool(ANIMAL.search(text))) for text in texts])

        optimizer.zero_grad()
        policy_loss(torch.stack(log_probs, 1), rewards, baseline=rewards.mean()).backward()
        optimizer.step()
        schedule.observe(said)
        yield float(rewards.mean()), PROMPT + texts[0]


@click.command()
@click.option("--steps", type=click.IntRange(1), default=30, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default="language_model.png", show_default=True)
def main(steps: int, out: Path) -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    schedules = {
        "REINFORCE": Single(1.0),
        "Single-TPG": Single(1.5),
        "Parallel-TPG": Parallel([1.0, 1.5]),
        "Dynamic-TPG": Dynamic(len(tokenizer)),
    }
    curves = pd.DataFrame(index=pd.RangeIndex(1, steps + 1, name=f"update, of {TEXTS} texts each"))
    for name, schedule in schedules.items():
        rewards, texts = zip(*train(schedule, tokenizer, steps), strict=True)
        curves[name] = rewards
        click.echo(f"{name}: reward {rewards[0]:.2f} -> {rewards[-1]:.2f}; {texts[-1]!r}")
    curves.to_csv(out.with_suffix(".csv"))
    axes: Any = curves.plot(
        title="distilgpt2 learns to name an animal (one seed)",
        ylabel="reward of the tempered draws",
        color=["#0072B2", "#E69F00", "#009E73", "#CC79A7"],
        style=["-o", "-s", "-D", "-^"],
        markersize=3,
        figsize=(7, 4),
    )
    axes.figure.savefig(out, bbox_inches="tight", metadata={"Software": None})


if __name__ == "__main__":
    main()
