"""The report's findings on made-up episodes, and its page in a browser."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.data.episodes import Episode
from r2d2.monitor.findings import Played
from r2d2.monitor.health import Health
from tests.helpers import toy
from tests.processes import loopback_only, need


def episodes(*rewards, terminated=True):
    return [Episode({}, [], np.array(own, float), terminated) for own in rewards] * 20


def late(paid):
    return [0] * 11 + [paid]


EARLY = [0.3] + [0] * 11
RANDOM = episodes(EARLY, late(0), late(1))
GUESSED = episodes(late(0), late(1))
CUT = episodes(EARLY[:6], terminated=False)
NOISY = episodes(*np.random.default_rng(0).normal(0.5, 1, (5, 50)))


def found(trained, random=RANDOM, unlimited=(), discount=0.99, value=None):
    values = [np.full(len(x.rewards) + 1, value) for x in trained] if value is not None else []
    played = Played(trained, values, random, unlimited, 6, discount)
    return [x.setting for x in Health(100, None, False, True).findings(played)]


def test_each_flaw_is_found_and_none_in_a_healthy_run():
    assert found(episodes(EARLY), discount=0.5) == ["agent.discount"]
    assert not found(episodes(EARLY))
    assert not found(episodes(late(1)), discount=0.5)  # It has learned all the same.
    assert not found(episodes([1] * 500), episodes([1] * 20), discount=0.5)

    assert found(CUT, CUT, RANDOM) == ["env.time_limit"]
    assert not found(CUT, CUT, episodes([0] * 60, terminated=False))  # It never ends.
    assert not found(CUT, episodes([0, 0]), RANDOM)  # The policy has learned to survive.

    assert found(GUESSED, value=0.5) == ["env.observation_keys"]
    assert not found(episodes(late(1)), value=1)
    assert not found(NOISY, NOISY, value=0)


def test_a_warning_that_no_longer_holds_is_no_finding():
    health = Health(100, None, mixed=False, discrete=True)
    for mean, names in (20, []), (300, []), (3, ["collapse"]), (400, []):
        health.add({"env_steps": 1000, "episodes": 100, "train_return": mean})
        assert [x.name for x in health.findings()] == names


@pytest.mark.slow
def test_the_page_works_in_a_browser_without_a_network_and_keeps_names_as_text(capsys):
    need(shutil.which("chromium"), "Chromium")
    name = "<img src=x onerror=document.write(1)>$x_"
    r2d2.train(toy("CartPole-v1", stop__updates=20, env__time_limit=4), run_dir=name)
    capsys.readouterr()
    assert main(["report", name, "--json", "--episodes=10"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["findings"][0]["setting"] == "env.time_limit"
    assert sorted(result["dependence"]) == [f"observation[{index}]" for index in range(4)]

    moved = "<script>slider.value = 3; slider.dispatchEvent(new Event('input'))</script>"
    Path("page.html").write_text(Path(result["file"]).read_text() + moved)
    browser = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    browser += ["--disable-component-update", "--no-first-run", "--user-data-dir=profile"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [*loopback_only(), "--unset=LD_PRELOAD", *browser, "--dump-dom", "page.html"]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<h1>&lt;img src=x onerror=document.write(1)&gt;$x_" in page
    assert '<span id="number">3</span>' in page and "<th>probabilities</th>" in page
    assert 'src="data:image/jpeg' in page and "every episode is cut" in page

    Path("mine.html").write_text("Mine")
    with pytest.raises(r2d2.InputError, match="already exists"):
        r2d2.report(name, "mine.html")


NO_SCREEN = """
import os
from gymnasium.envs.classic_control import CartPoleEnv

class Raises(CartPoleEnv):
    def render(self):
        raise OSError("no screen")

class Exits(CartPoleEnv):
    def render(self):
        os._exit(1)

def plain():
    return CartPoleEnv()
"""


@pytest.mark.slow
def test_a_simulator_that_cannot_draw_costs_a_report_only_its_frames(capsys):
    Path("no_screen.py").write_text(NO_SCREEN)
    settings = toy("CartPole-v1", stop__updates=2, env__max_failures=2)
    r2d2.train(settings | {"env.id": "no_screen.py:Raises"}, run_dir="run")
    for name in "Raises", "Exits", "plain":
        result = r2d2.report("run", overrides=[f"env.id=no_screen.py:{name}"], episodes=2)
        page = Path(result["file"]).read_text()
        assert 'id="slider"' in page and 'id="frame"' not in page
    assert "takes no render_mode" in capsys.readouterr().err
    assert main(["eval", "run", "--episodes=1", "--video=film.gif"]) == 2
    assert "could not draw: OSError('no screen')" in capsys.readouterr().err
