"""The guides, followed as they are written."""

import glob
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.run.start import opening
from r2d2.run.start.request import read_request
from r2d2.sweep.file import read_sweep
from tests.helpers import ROOT
from tests.processes import loopback_only, overrides
from tests.run_folders import summary

SHORT = ["actors.count=0", "learner.xla=false", "env.time_limit=40", "stop.updates=3"]
SHORT += ["learner.epochs=1", "learner.minibatches=1"]


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text())


@pytest.mark.cluster
def test_from_an_empty_folder_to_an_exported_policy():
    printed = ""
    for language, text in blocks("own-environment.md"):
        if language == "sh":
            command = [*loopback_only(), "bash", "-ec", text]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            printed += done.stdout + done.stderr
        else:
            Path(text.split()[1]).write_text(text)
    for text in (
        "by stop.score",
        "success rate",
        "loaded policy scored 1",
        "exported policy scored 1",
    ):
        assert text in printed


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("pages", "runs"),
    [
        (["getting-started.md", "python.md", "recovery.md", "extending.md"], 7),
        (["demonstrations.md", "players.md"], 5),
        (["experiments.md"], 11),
        (["constraints.md", "goals.md"], 2),
    ],
)
def test_the_other_guides_with_their_runs_cut_short(pages, runs, monkeypatch):
    def cut_short(source, changes, *more):
        changes = overrides(changes) if isinstance(changes, dict) else changes
        return read_request(source, [*changes, *SHORT], *more)

    monkeypatch.setattr(opening, "read_request", cut_short)
    Path("examples").symlink_to(ROOT / "examples")
    for language, text in (block for page in pages for block in blocks(page)):
        if language == "yaml":
            Path("my.yaml").write_text(text)
            load_config("my.yaml")
        elif language == "python" and re.match(r"# \w+\.py\n", text):
            Path(text.split()[1]).write_text(text)
        elif language == "python" and text.startswith("import"):
            exec(text, {})
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else []:
            line = line.replace("000003-updates-900", "000000-updates-3")
            program, *arguments = shlex.split(line, comments=True)
            arguments = [x for word in arguments for x in glob.glob(word) or [word]]
            if program == "r2d2":
                assert main(arguments) == 0, line
            elif program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
            else:
                assert program == "tensorboard"
    assert [summary(run)["updates"] for run in Path("runs").iterdir()] == [3] * runs


def test_the_guides_sweep_is_valid():
    Path("sweep.yaml").write_text(blocks("sweeps.md")[0][1])
    sweep = read_sweep(Path("sweep.yaml"))
    assert (
        len({sweep.config(chosen, 1).optimizer.learning_rate for chosen in sweep.choices()}) == 12
    )


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                assert anchor in anchors, page.name
