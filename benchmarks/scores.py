"""Trains presets over seeds, scores each run, and writes a table and the curves.

It goes on where it stopped, inside a run too.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

import yaml
from runs import R2D2, Run

from r2d2.storage.atomic import replace_text

HEADING = "| `r2d2 train` | seeds | steps | seconds | scores | mean |\n|---|---|---|---|---|---|"


def result_of(folder: Path, preset: str, settings: dict[str, Any]) -> dict[str, Any]:
    file = folder / "score.json"
    if not file.exists():
        run = Run(folder, preset, settings)
        replace_text(file, json.dumps(run.finish() | {"score": run.score()}))
    return json.loads(file.read_text())


def row(name: str, results: dict[int, dict[str, Any]]) -> str:
    def listed(key: str, form: str) -> str:
        return "; ".join(f"{result[key]:{form}}" for result in results.values())

    mean = statistics.mean(result["score"] for result in results.values())
    columns = listed("env_steps", ","), listed("seconds", ".0f"), listed("score", ".3g")
    return f"| `{name}` | {'; '.join(map(str, results))} | {' | '.join(columns)} | {mean:.3g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="+", help="each a preset, with any key=value after it")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    lines = [HEADING]
    for name in options.rows:
        preset, *overrides = name.split()
        settings = {k: yaml.safe_load(x) for k, x in (text.split("=", 1) for text in overrides)}
        folder = options.folder / ",".join(name.replace("/", "-").split())
        results = {
            seed: result_of(folder / f"seed-{seed}", preset, settings | {"seed": seed})
            for seed in options.seeds
        }
        lines.append(row(name, results))
        print(lines[-1], flush=True)
        replace_text(options.folder / "table.md", "\n".join(lines) + "\n")
        plot = [*R2D2, "plot", folder, "--out", folder / "curves.png"]
        subprocess.run(plot, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
