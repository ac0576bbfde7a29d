"""Each agent as it is shipped: with its actors, ONNX Runtime and XLA, and nothing made smaller."""

import re
from pathlib import Path

import pytest
import yaml

import r2d2
from r2d2.cli.main import main
from r2d2.config.agents import BUILT_IN
from r2d2.config.settings import by_dotted_key
from tests.helpers import ROOT, TOYS
from tests.run_folders import records


def documented_defaults(agent):
    """As a reader finds them in docs/settings.md."""
    common, *sections = re.split(r"(?m)^## ", (ROOT / "docs/settings.md").read_text())
    (own,) = [text for text in sections if text.startswith(f"agent.name: {agent}\n")]
    found = {}
    for key, cell in re.findall(r"(?m)^\| `([\w.]+)`(?: [~+])? \| (.*?) \|", common + own):
        for line in cell.split("<br>"):
            match = re.match(r"(?:([\w, ]+): )?`(.*?)`", line)
            if match and {agent, "others"} & set((match[1] or "others").split(", ")):
                # YAML 1.1 reads a number such as 1e-05 as text.
                found.setdefault(key, yaml.safe_load(re.sub(r"^(\d)e", r"\1.e", match[2])))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("agent", BUILT_IN)
def test_it_trains_on_the_defaults_that_the_settings_page_gives(agent):
    env = f"{TOYS}:Steering" if agent in ("sac", "naf") else "CartPole-v1"
    stated = {"agent.name": agent, "env.id": env, "stop.updates": 3}
    if agent in ("r2d3", "iql", "bc"):
        assert main(["record", "--random", env, "--episodes=20", "--out=logs"]) == 0
        stated["demos.path"] = str(Path("logs").resolve())
    summary = r2d2.train(stated, run_dir="a")
    assert summary["updates"] == 3 and not summary["skipped_updates"]
    assert summary["eval_return"] is not None and records("a")[-1]["optimizer/gradient_norm"] > 0

    stored = yaml.safe_load(Path("a/config.yaml").read_text())
    stored = by_dotted_key(stored) | {"seed": stored["seed"]}
    del stored["env.format"], stored["env.exempt"], stored["network.late_norm"]  # Not for users.
    assert stored == documented_defaults(agent) | {"stop.env_steps": None} | stated
