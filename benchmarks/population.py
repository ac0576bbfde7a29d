"""A population that starts with bad learning rates, beside the same members left alone."""

import argparse
import csv
import subprocess
from pathlib import Path

import yaml
from runs import R2D2, Run

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/population.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    # Random search makes the same first draws, and never selects.
    for method in "population", "random":
        file, folder = options.folder / f"{method}.yaml", options.folder / method
        changes = {"method": method, "seeds": options.seeds}
        file.write_text(yaml.safe_dump(yaml.safe_load(EXAMPLE.read_text()) | changes))
        subprocess.run([*R2D2, "sweep", file, "--run-dir", folder], check=True)
        trials = list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))
        for seed in options.seeds:
            own = [trial for trial in trials if int(trial["seed"]) == seed]
            best = max(own, key=lambda trial: float(trial["score"]))
            score = Run(Path(best["run"]), "", {}).score()
            print(f"Best of {method}, seed {seed}: {best['run']} scores {score}", flush=True)


if __name__ == "__main__":
    main()
