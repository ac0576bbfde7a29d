#!/usr/bin/env bash
# Trains with several learners on this host. The same command continues a stopped run.
# If a learner is lost, the run is resumed.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 LEARNERS RUN_DIR CONFIG [key=value ...]" >&2; exit 2; }
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
learners=$1 run_dir=$2
shift 2

on_first_host() { "$@"; }

launch() {
    shift
    supervise r2d2 horovodrun -np "$learners" r2d2 train "$@"
}

train "$@"
