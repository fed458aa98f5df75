"""Write the whole report from stored results."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from guesswhat.analysis.success import by_method
from guesswhat.curve import Curve
from guesswhat.formats import write_text
from guesswhat.report import plots, tables
from guesswhat.report.pages import render
from guesswhat.report.samples import Sample
from guesswhat.results import Results


@dataclass(frozen=True)
class Report:
    method: str  # the one that leads the metrics
    results: Results
    summary: dict[str, Any]  # of the prepared games
    pretraining: dict[str, Curve]
    rl: dict[tuple[str, int], Curve]  # by method and seed
    samples: list[Sample]

    def write(self, folder: Path) -> None:
        runs = pd.DataFrame(map(asdict, self.results.runs))
        _write_csv(runs, folder / "runs.csv")
        write_text(folder / "metrics.json", json.dumps(self._metrics(), indent=2) + "\n")
        self._write_curves(runs, folder)
        self._write_pages(folder)

    def _metrics(self) -> dict[str, Any]:
        methods = by_method(self.results.runs)
        return {
            "method": self.method,
            "success": round(methods[self.method].test, 4),
            "valid_success": round(methods[self.method].valid, 4),
            "data": tables.describe(self.summary),
            "table1": {method: round(success.test, 4) for method, success in methods.items()},
        }

    def _write_curves(self, runs: pd.DataFrame, folder: Path) -> None:
        rl = pd.DataFrame(
            {"method": method, "seed": seed, **row}
            for (method, seed), run in self.rl.items()
            for row in run.epochs
        )
        pretraining = {name: pd.DataFrame(curve.epochs) for name, curve in self.pretraining.items()}
        for name, frame in (pretraining | {"rl": rl}).items():
            _write_csv(frame, folder / "curves" / f"{name}.csv")
        plots.plot_rl(rl, runs, tables.describe(self.summary), folder / "success.png")
        plots.plot_pretraining(pretraining, tables.describe(self.summary), folder / "pretraining.png")

    def _write_pages(self, folder: Path) -> None:
        (folder / "samples").mkdir(exist_ok=True)
        for sample in self.samples:
            sample.picture.save(folder / "samples" / f"{sample.game}.jpg", quality=88)
        context = {
            "data": tables.describe(self.summary),
            "summary": self.summary,
            "backbone": self.results.backbone,
            "table1": tables.table1(self.results, self.summary),
            "pretraining": tables.pretraining(self.results),
            "splits": tables.data(self.summary),
            "samples": self.samples,
        }
        for page in ("table1.md", "samples.md", "index.html"):
            write_text(folder / page, render(page, context))


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    write_text(path, frame.to_csv(index=False, float_format="%.4f", lineterminator="\n"))
