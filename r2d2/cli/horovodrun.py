"""Run horovodrun with Gloo, with a secret for the run and no variables on command lines."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs="*", help="horovodrun's, as in: -np 2 r2d2 train CONFIG")


def run(options: argparse.Namespace) -> None:
    from r2d2.cluster.horovodrun import horovodrun

    horovodrun(options.arguments)
