"""An Oracle, a QGen, a Guesser and a loss from `plugins/`, through real DVC."""

import pytest

from tests.support.plugins import DOCUMENTED
from tests.support.project import runs_of

SCORE = """
import guesswhat
try:
    guesswhat.load_agent("data/agent")
except guesswhat.GuessWhatError as error:
    print(error)
named = ["plugins.deep:DeepBridge", "plugins.bag:BagOfFacts", "plugins.product:Product"]
agent = guesswhat.load_agent("data/runs/mine/0", plugins=named)
print(guesswhat.score(".", agent).success)
"""


@pytest.mark.full
def test_models_and_a_loss_run_to_the_report_and_load_only_when_named(project):
    for name, source in DOCUMENTED.items():
        (project.folder / f"plugins/{name}.py").write_text(source)
    mine = {"schedule": "single", "tau": 1.5, "loss": "plugins.discount:discounted", "gamma": 0.8, "kl": 0.1}
    models = {
        "qgen.model": "plugins.deep:DeepBridge",
        "qgen.layers": 3,
        "oracle.model": "plugins.product:Product",
        "guesser.model": "plugins.bag:BagOfFacts",
    }
    project.set(models | {"methods": {"mine": mine | {"rl": {"epochs": 1}}}, "method": "mine"})
    project.run("dvc", "repro")
    refusal, success = project.run("python", "-c", SCORE).splitlines()
    assert "needs the plug-in plugins.product:Product" in refusal
    assert float(success) == pytest.approx(float(project.runs()[-1]["success"]), abs=1e-4)
    assert "Watch" in project.run("sh", "-c", "echo quit | guesswhat play --terminal").title()

    # These edits change no weight, so the jobs that run again are those that run the plug-in themselves.
    project.append("plugins/bag.py")
    again = {"guesser@0", "supervised@0", "agent"} | runs_of("mine")
    assert project.jobs_run_by("repro") == again
    project.append("plugins/product.py")
    assert project.jobs_run_by("repro") == again - {"guesser@0"} | {"oracle@0", "other_oracle"}
