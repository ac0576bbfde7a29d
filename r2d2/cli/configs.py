"""List the presets, print one, or list every setting or feature."""

import argparse
from pathlib import Path

from r2d2.config import layers
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the preset to print")
    parser.add_argument("--resolved", action="store_true", help="with every setting filled in")
    parser.add_argument("--settings", action="store_true", help="print the reference of settings")
    parser.add_argument("--features", action="store_true", help="print what goes with what")


def run(options: argparse.Namespace) -> None:
    from r2d2.config import yaml_reader
    from r2d2.config.load import load_config
    from r2d2.tools import features_page, settings_page

    if options.settings:
        show(settings_page.page(), end="")
    elif options.features:
        show(features_page.page(), end="")
    elif options.name and options.resolved:
        tree = load_config(options.name).to_dict()
        del tree["env"]["format"], tree["env"]["exempt"]
        show(yaml_reader.dump(tree), end="")
    elif options.name:
        show(layers.locate(options.name, Path()).read_text(), end="")
    else:
        for name, path in layers.presets().items():
            show(f"{name:26} {path.read_text().splitlines()[0].removeprefix('# ')}")
