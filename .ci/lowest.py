"""Prints a pin for the lowest version of each dependency that states one."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = (line for lines in project["optional-dependencies"].values() for line in lines)
for line in [*project["dependencies"], *extras]:
    if found := re.match(r"([\w-]+)(\[.*\])?>=([\d.]+)", line):
        print(f"{found[1]}=={found[3]}")
