"""The guide for a new environment, followed as it is written."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.helpers import ROOT, loopback_only


@pytest.mark.cluster
def test_from_an_empty_folder_to_an_exported_policy():
    guide, printed = (ROOT / "docs/own-environment.md").read_text(), ""
    for language, text in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", guide):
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


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [x.lower().replace(" ", "-") for x in headings], page.name
