"""Every setting, with the values that it allows. The defaults are the paper's."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from guesswhat.schema import Rule, optional

Count = Annotated[int, Rule("a whole number of 1 or more", lambda n: n >= 1)]
Whole = Annotated[int, Rule("a whole number from 0 to 2^32 - 1", lambda n: 0 <= n < 2**32)]
Amount = Annotated[float, Rule("a number of 0 or more", lambda x: x >= 0)]
Positive = Annotated[float, Rule("a number above 0", lambda x: x > 0)]
Dropout = Annotated[float, Rule("a number from 0 to below 1", lambda x: 0 <= x < 1)]
Decay = Annotated[float, Rule("a number above 0, up to 1", lambda x: 0 < x <= 1)]
Chance = Annotated[float, Rule("a number above 0 and below 1", lambda x: 0 < x < 1)]
Several = Annotated[int, Rule("a whole number of 10 or more", lambda n: n >= 10)]
Text = Annotated[str, Rule("some text", lambda text: bool(text.strip()))]
Frozen = Literal["qgen", "guesser"]
Address = Annotated[str, Rule("an http(s) address", lambda url: url.startswith(("http://", "https://")))]
Mirrors = Address | list[Address]


@dataclass(frozen=True)
class DataSettings:
    source: Literal["demo", "guesswhat", "coco"] = "guesswhat"
    path: Text | None = None
    max_games: Several | None = None
    scenes: Several = 3000
    games_per_picture: Count = 6
    seed: Whole = 0
    min_word_count: Count = 3
    label: Text | None = optional(None)


@dataclass(frozen=True)
class ArchiveSettings:
    url: Mirrors
    bytes: Count
    sha256: Annotated[str, Rule("64 hexadecimal digits", lambda text: len(text) == 64)]


@dataclass(frozen=True)
class DownloadSettings:
    folder: Text
    games_url: Mirrors
    photos_url: Mirrors
    train2014: ArchiveSettings
    val2014: ArchiveSettings


@dataclass(frozen=True)
class FeatureSettings:
    backbone: Text = "vgg16"
    weights: Text | None = None
    layer: Literal["fc8", "fc7"] = "fc8"
    fit: Literal["crop", "squash"] = "crop"
    normalize: bool = False
    half: bool = True
    batch_size: Count = 32


@dataclass(frozen=True)
class PretrainSettings:
    """What the three models have in common."""

    word_size: Count = 300
    hidden_size: Count = 512
    dropout: Dropout = 0.5
    lr: Positive = 1e-4
    lr_decay: Decay = 1.0
    lr_min: Amount = 0.0
    batch_size: Count = 64
    epochs: Count = 30
    patience: Count = 5
    seed: Whole = 0


@dataclass(frozen=True)
class OracleSettings(PretrainSettings):
    object_size: Count = 512
    mlp_size: Count = 1536


@dataclass(frozen=True)
class GuesserSettings(PretrainSettings):
    object_size: Count = 256
    hops: Count = 2
    model: Literal["memory", "lstm", "belief"] = optional("memory")
    stop_at: Chance | None = optional(None)


@dataclass(frozen=True)
class QGenSettings(PretrainSettings):
    lr: Positive = 1e-3
    decoder: Literal["left-to-right", "right-to-left", "bidirectional"] = "left-to-right"
    second_pass: Whole = optional(0)
    no_repeats: bool = optional(False)
    model: Literal["seq2seq", "lstm"] = optional("seq2seq")

    @property
    def has_fixed_shapes(self) -> bool:
        """Whether this QGen can play in fixed shapes, as a CUDA graph needs."""
        return self.model == "seq2seq" and self.decoder != "bidirectional"


@dataclass(frozen=True)
class GameSettings:
    max_questions: Count = 8
    max_words: Count = 12


@dataclass(frozen=True)
class RLSettings:
    epochs: Count = 80
    batch_size: Count = 64
    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: Amount = 1e-3
    guesser_lr: Amount = 1e-4
    reduction: Literal["sum", "mean"] = "sum"
    clamp: Positive | None = 5.0
    tempering: bool = True
    guess: Literal["sample", "argmax"] = "sample"
    reset_baseline: bool = False
    cuda_graph: Literal["auto", True, False] = "auto"
    threads: Count | None = None


@dataclass(frozen=True)
class Beyond:
    """What an entry of `methods` does that is not from the paper."""

    belief: bool = optional(False)
    no_repeats: bool = optional(False)
    stop_at: Chance | None = optional(None)
    # In the place of `rl`'s.
    optimizer: Literal["sgd", "adam"] | None = optional(None)
    lr: Amount | None = optional(None)
    guesser_lr: Amount | None = optional(None)
    batch_size: Count | None = optional(None)


@dataclass(frozen=True)
class SingleSettings:
    schedule: Literal["single"] = "single"
    tau: Amount = 1.5
    freeze: Frozen | None = optional(None)
    beyond: Beyond | None = optional(None)


@dataclass(frozen=True)
class ParallelSettings:
    schedule: Literal["parallel"] = "parallel"
    taus: list[Amount] = field(default_factory=lambda: [1.0, 1.5])
    freeze: Frozen | None = optional(None)
    beyond: Beyond | None = optional(None)


@dataclass(frozen=True)
class DynamicSettings:
    schedule: Literal["dynamic"] = "dynamic"
    tau_min: Amount = 0.5
    tau_max: Amount = 1.5
    tfidf_min: Amount = 0.0
    tfidf_max: Amount = 8.0
    freeze: Frozen | None = optional(None)
    beyond: Beyond | None = optional(None)


MethodSettings = SingleSettings | ParallelSettings | DynamicSettings


def settings_of(method: MethodSettings, rl: RLSettings) -> RLSettings:
    """Return `rl` as it is for this method."""
    if not method.beyond:
        return rl
    own = {name: getattr(method.beyond, name) for name in ("optimizer", "lr", "guesser_lr", "batch_size")}
    return replace(rl, **{name: value for name, value in own.items() if value is not None})


@dataclass(frozen=True)
class EvaluateSettings:
    beam: Count = 1
    min_words: Count = 1
    length_penalty: Amount = 1.0


@dataclass(frozen=True)
class ReportSettings:
    samples: Count = 9
    seed: Whole = 0
