"""The names that people are shown.

Greek letters and mathematical signs, as Unicode and as TeX writes them.
"""

# ruff: noqa: RUF001 - the Greek letters are meant

import re
from collections.abc import Mapping

RECORDED = "<recorded>"  # the data's own dialogues; no method can have this name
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


def shown(label: str) -> str:
    """Return a label from params.yaml as plain text on one line."""
    return " ".join(as_unicode(label).split())


def title(method: str, labels: Mapping[str, str] | None = None) -> str:
    """`labels` is `report.labels`."""
    return shown((labels or {}).get(method, _TITLES.get(method, method)))


_LETTERS = (
    "α alpha, β beta, γ gamma, δ delta, ϵ epsilon, ε varepsilon, ζ zeta, η eta, θ theta, ϑ vartheta, ι iota, "
    "κ kappa, λ lambda, μ mu, ν nu, ξ xi, π pi, ρ rho, σ sigma, ς varsigma, τ tau, υ upsilon, ϕ phi, "
    "φ varphi, χ chi, ψ psi, ω omega, Γ Gamma, Δ Delta, Θ Theta, Λ Lambda, Ξ Xi, Π Pi, Σ Sigma, Υ Upsilon, "
    "Φ Phi, Ψ Psi, Ω Omega, ℓ ell"
)
_SIGNS = (
    "± pm, ∓ mp, × times, · cdot, ≤ leq, ≥ geq, ≠ neq, ≈ approx, ∼ sim, ≪ ll, ≫ gg, ∝ propto, ∈ in, ∞ infty, "
    "→ rightarrow, ← leftarrow, ↔ leftrightarrow, ⇒ Rightarrow, ↑ uparrow, ↓ downarrow, ∇ nabla, ∂ partial, "
    "∑ sum, √ surd, ∗ ast, ⋆ star, † dagger, ‡ ddagger, ∘ circ, ‖ Vert"
)
# Each of these commands is in LaTeX itself, and needs no package.
COMMANDS = dict(pair.split() for pair in f"{_LETTERS}, {_SIGNS}".split(", "))
SUPERSCRIPTS = dict(zip("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", strict=True))
SUBSCRIPTS = dict(zip("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋", strict=True))

_MEANINGS = {
    **{command: character for character, command in COMMANDS.items()},
    **{"le": "≤", "ge": "≥", "ne": "≠", "to": "→", "%": "%", ",": " ", ";": " ", " ": " ", "!": ""},
    **{name: name for name in ("max", "min", "log", "exp")},
    **dict.fromkeys(("mathrm", "mathit", "mathbf", "mathcal", "text", "textrm", "operatorname"), ""),
}
# In double quotes, YAML reads the `\t` of "$\tau$" as a tab. So it does with these other letters.
_YAML_ESCAPES = str.maketrans(
    dict(zip("\a\b\t\n\v\r\x1b\u2028\u2029", (f"\\{letter}" for letter in "abtnvreLP"), strict=True))
)
# As in Markdown, the dollar signs must touch the formula. So "$5 or $10" holds none.
_FORMULA = re.compile(r"\$(?! )([^$]+?)(?<! )\$(?!\d)|\\\((.+?)\\\)")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_SCRIPT = re.compile(r"([_^])(?:\{([-+\d]+)\}|([-+\d]))", re.ASCII)


def as_unicode(label: str) -> str:
    r"""Return a label with its formulas as plain characters: `$\tau_1 = 2$` becomes `τ₁ = 2`.

    A formula that is unfinished, or has a command that is not known, stays as it was written.
    """
    return _FORMULA.sub(_formula_as_unicode, label)


def _formula_as_unicode(match: re.Match[str]) -> str:
    formula = (match[1] or match[2]).translate(_YAML_ESCAPES)
    if formula.endswith(("^", "_")) or not set(_COMMAND.findall(formula)) <= _MEANINGS.keys():
        return match[0]
    formula = _COMMAND.sub(lambda command: _MEANINGS[command[1]], formula)
    return _SCRIPT.sub(_script_as_unicode, formula).replace("{", "").replace("}", "")


def _script_as_unicode(match: re.Match[str]) -> str:
    characters = SUBSCRIPTS if match[1] == "_" else SUPERSCRIPTS
    return "".join(characters[each] for each in match[2] or match[3])


def markdown_text(text: str) -> str:
    """Return the text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))
