"""Run one node of a Ray cluster for actors and asynchronous learners, until Ctrl-C."""

import argparse

from r2d2.cli.arguments import at_least


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ip", required=True, help="this host's address, as the others reach it")
    parser.add_argument("--join", metavar="HOST:PORT", help="the head; without it, be the head")
    parser.add_argument("--port", type=at_least(1), default=6379, help="the head's port")
    parser.add_argument("--cpus", type=at_least(0), help="actors to host; default: the cores")
    parser.add_argument("--gpus", type=at_least(0), help="for async learners; default: all")


def run(options: argparse.Namespace) -> None:
    from r2d2.cluster.ray_node import run_node
    from r2d2.devices.machine import cores, gpus_to_hand_out

    cpus = cores() if options.cpus is None else options.cpus
    gpus = gpus_to_hand_out() if options.gpus is None else options.gpus
    run_node(options.ip, cpus, gpus, options.port, options.join)
