"""Give methods and models the titles under which the report, the plots and `guesswhat play` show them.

A *name* is what params.yaml and the files call a method or a model, such as `dynamic`. Its *title* is what a
reader sees, such as Dynamic-TPG. A *label* is the user's own text from params.yaml, for a method or for the
data. Researchers often write TeX formulas in labels, so those are turned into Unicode, which every output can
show. The report's LaTeX export uses the same tables of characters to turn them back.
"""

# ruff: noqa: RUF001 - the Greek letters are meant

import re
from collections.abc import Mapping

# Some tables have a row for the dataset's own dialogues, beside those of the methods. This is that row's
# name. The `<` keeps it from clashing with a method's name. TPG stands for Tempered Policy Gradient.
RECORDED = "<recorded>"
_TITLES = {
    RECORDED: "Recorded",
    "oracle": "Oracle",
    "guesser": "Guesser",
    "qgen": "QGen",
    "supervised": "Supervised",
    "reinforce": "REINFORCE",
    "single": "Single-TPG",
    "parallel": "Parallel-TPG",
    "dynamic": "Dynamic-TPG",
}


def title(method: str, labels: Mapping[str, str] | None = None) -> str:
    """Return what to call a method or a model: its label in `report.labels`, its usual title, or its name."""
    if labels and method in labels:
        return plain_label(labels[method])
    return plain_label(_TITLES.get(method, method))


def plain_label(label: str) -> str:
    """Return a label as plain text on one line."""
    return _on_one_line(as_unicode(label))


def as_unicode(label: str) -> str:
    r"""Return a label with its formulas as plain characters: `$\tau_1 = 2$` becomes `τ₁ = 2`.

    A formula that is unfinished, or has a command that is not known, stays as it was written.
    """
    return _FORMULA.sub(_formula_as_unicode, label)


def markdown_text(text: str) -> str:
    """Return the text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _on_one_line(text))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


# The TeX that a label may hold

# Each character, with the TeX command for it. All these commands are in LaTeX itself, and need no package.
# fmt: off
COMMAND_OF_CHARACTER = {
    # Letters
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ϵ": "epsilon", "ε": "varepsilon", "ζ": "zeta",
    "η": "eta", "θ": "theta", "ϑ": "vartheta", "ι": "iota", "κ": "kappa", "λ": "lambda", "μ": "mu",
    "ν": "nu", "ξ": "xi", "π": "pi", "ρ": "rho", "σ": "sigma", "ς": "varsigma", "τ": "tau", "υ": "upsilon",
    "ϕ": "phi", "φ": "varphi", "χ": "chi", "ψ": "psi", "ω": "omega", "Γ": "Gamma", "Δ": "Delta",
    "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi", "Σ": "Sigma", "Υ": "Upsilon", "Φ": "Phi", "Ψ": "Psi",
    "Ω": "Omega", "ℓ": "ell",
    # Signs
    "±": "pm", "∓": "mp", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx",
    "∼": "sim", "≪": "ll", "≫": "gg", "∝": "propto", "∈": "in", "∞": "infty", "→": "rightarrow",
    "←": "leftarrow", "↔": "leftrightarrow", "⇒": "Rightarrow", "↑": "uparrow", "↓": "downarrow",
    "∇": "nabla", "∂": "partial", "∑": "sum", "√": "surd", "∗": "ast", "⋆": "star", "†": "dagger",
    "‡": "ddagger", "∘": "circ", "‖": "Vert",
}
# fmt: on
SUPERSCRIPTS = dict(zip("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", strict=True))
SUBSCRIPTS = dict(zip("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋", strict=True))

# The text that takes the place of each known command.
_TEXT_OF_COMMAND = {command: character for character, command in COMMAND_OF_CHARACTER.items()}
_TEXT_OF_COMMAND |= {"le": "≤", "ge": "≥", "ne": "≠", "to": "→", "%": "%"}
_TEXT_OF_COMMAND |= {",": " ", ";": " ", " ": " ", "!": ""}  # spacing
_TEXT_OF_COMMAND |= {function: function for function in ("max", "min", "log", "exp")}
_FONTS = ("mathrm", "mathit", "mathbf", "mathcal", "text", "textrm", "operatorname")
_TEXT_OF_COMMAND |= dict.fromkeys(_FONTS, "")  # a font command is dropped, and its argument stays

# In double quotes, YAML reads the `\t` of "$\tau$" as a tab. This table turns such characters back into what
# the user typed, for the letters that start a known command: `\L` for \Lambda, for example.
_YAML_ESCAPES = str.maketrans(
    {
        "\a": r"\a",
        "\b": r"\b",
        "\t": r"\t",
        "\n": r"\n",
        "\v": r"\v",
        "\r": r"\r",
        "\x1b": r"\e",
        "\u2028": r"\L",
        "\u2029": r"\P",
    }
)
# $...$ or \(...\). As in Markdown, the dollar signs must touch the formula, and no digit may follow the
# closing one. So "$5 or $10" holds no formula.
_FORMULA = re.compile(r"\$(?! )(?P<in_dollars>[^$]+?)(?<! )\$(?!\d)|\\\((?P<in_parentheses>.+?)\\\)")
_COMMAND = re.compile(r"\\(?P<name>[A-Za-z]+|.)")  # \tau or \,
# A superscript or a subscript of digits and signs.
_SCRIPT = re.compile(r"(?P<mark>[_^])(?:\{(?P<several>[-+\d]+)\}|(?P<one>[-+\d]))", re.ASCII)  # ^{-3} or _1


def _formula_as_unicode(match: re.Match[str]) -> str:
    """Return one formula as plain characters, or as it was written if that is not possible."""
    formula = (match["in_dollars"] or match["in_parentheses"]).translate(_YAML_ESCAPES)
    is_unfinished = formula.endswith(("^", "_"))
    has_unknown_command = any(name not in _TEXT_OF_COMMAND for name in _COMMAND.findall(formula))
    if is_unfinished or has_unknown_command:
        return match.group()
    formula = _COMMAND.sub(lambda command: _TEXT_OF_COMMAND[command["name"]], formula)
    formula = _SCRIPT.sub(_script_as_unicode, formula)
    return formula.replace("{", "").replace("}", "")


def _script_as_unicode(match: re.Match[str]) -> str:
    """Return a subscript or a superscript as Unicode's lowered or raised digits and signs."""
    small = SUBSCRIPTS if match["mark"] == "_" else SUPERSCRIPTS
    return "".join(small[character] for character in match["several"] or match["one"])
