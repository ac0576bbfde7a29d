import tomllib
from collections import Counter

from packaging.requirements import Requirement

from tests.helpers import ROOT


def test_bounds_stand_once_and_where_an_old_pip_sees_them_first():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    base = list(map(Requirement, project["dependencies"]))
    extras = [Requirement(x) for own in project["optional-dependencies"].values() for x in own]
    bounded = Counter(x.name for x in base + extras if x.specifier)
    assert set(bounded.values()) == {1}
    assert {x.name for x in extras if not x.specifier} & bounded.keys() <= {x.name for x in base}
