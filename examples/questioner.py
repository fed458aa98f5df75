"""Score a small instruction-tuned language model as the questioner, against a project's Oracle.

It downloads the model (270 MB). The model reads only text, so it plays without seeing the picture.
"""

import os
import re
from typing import Any

import click
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import guesswhat
from guesswhat.notebook import QuestionerView

# Otherwise transformers asks a public service to convert a repository that has only a .bin file.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"

RULES = (
    "I am thinking of one object in a picture. Find it with short yes-or-no questions, such as: "
    "Is it an animal? Is it on the left? Is it a car? Is it at the top? Is it big? Never ask one twice."
)
OPENING = "Is it"  # a model this small keeps to the rules only if its reply is begun for it


class Questioner:
    """An `ask` function for `guesswhat.score`, which has the model continue a chat about each game."""

    def __init__(self, name: str) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.model: Any = AutoModelForCausalLM.from_pretrained(name).float()

    def prompt(self, game: QuestionerView) -> str:
        chat = [{"role": "user", "content": RULES}]
        for question, answer in game.dialogue:
            chat += [{"role": "assistant", "content": question}, {"role": "user", "content": answer}]
        text = self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        return f"{text}{OPENING}"

    def __call__(self, games: list[QuestionerView]) -> list[str]:
        inputs = self.tokenizer([self.prompt(game) for game in games], padding=True, return_tensors="pt")
        written = self.model.generate(**inputs, max_new_tokens=5, do_sample=True, temperature=0.7)
        texts = self.tokenizer.batch_decode(written[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
        # Keep each reply only up to its first question mark or line break.
        endings = [re.split(r"[?\n]", text)[0] for text in texts]
        return [f"{OPENING}{ending}?" for ending in endings]


@click.command()
@click.argument("project", default=".")
@click.option(
    "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True, help="A chat model."
)
@click.option("--games", default=48, show_default=True, help="How many of the validation games to play.")
def main(project: str, model: str, games: int) -> None:
    """Play some validation games of PROJECT. The supervised Guesser guesses for both questioners."""
    torch.manual_seed(0)
    for name, ask in (("supervised QGen", None), (model, Questioner(model))):
        score = guesswhat.score(project, ask=ask, split="valid", batch_size=16, games=games)
        click.echo(f"{name}: {score.success:.1f}% ({score.interval[0]:.1f} to {score.interval[1]:.1f})")
        for question, answer in score.games["dialogue"][0]:
            click.echo(f"    {question} {answer}")
    click.echo(f"chance: {(100 / score.games['objects']).mean():.1f}%")


if __name__ == "__main__":
    main()
