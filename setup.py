"""Package layout. The rest of the metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    # The top-level configs/ is installed as r2d2/presets/, so the presets exist only once.
    packages=[*find_packages(include=["r2d2", "r2d2.*"]), "r2d2.presets"],
    package_dir={"r2d2.presets": "configs"},
    package_data={"r2d2": ["py.typed", "tools/reports/page.html"], "r2d2.presets": ["*.yaml"]},
)
