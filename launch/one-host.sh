#!/usr/bin/env bash
# Trains with several learners on this host. The same command continues a stopped run.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 LEARNERS RUN_DIR CONFIG [key=value ...]" >&2; exit 2; }
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
learners=$1 run_dir=$2
shift 2

ask_to_stop() { r2d2 stop "$run_dir"; }

supervise horovodrun --gloo -np "$learners" r2d2 train "$@" --run-dir "$run_dir" --resume-or-start
