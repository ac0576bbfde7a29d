#!/usr/bin/env bash
# Trains across hosts that ssh reaches without a password. The same command continues a stopped run.
# r2d2 must be at the same path on each. CONFIG and RUN_DIR are on the first host.
set -euo pipefail
[ $# -ge 4 ] || {
    echo "usage: $0 HOST:LEARNERS[,HOST:LEARNERS...] INTERFACE RUN_DIR CONFIG [key=value ...]" >&2
    exit 2
}
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
hosts=$1 interface=$2 run_dir=$3
shift 3

total=0
for host in ${hosts//,/ }; do
    [[ $host =~ :([1-9][0-9]*)$ ]] || { echo "$0: write $host as HOST:LEARNERS" >&2; exit 2; }
    total=$((total + BASH_REMATCH[1]))
done

ask_to_stop() {
    r2d2 stop "$run_dir" 2>/dev/null || ssh -n -o BatchMode=yes -- "${hosts%%:*}" \
        "$(printf 'cd %q 2>/dev/null; %q stop %q' "$PWD" "$(command -v r2d2)" "$run_dir")"
}

supervise horovodrun --gloo -np "$total" -H "$hosts" --network-interface "$interface" \
    r2d2 train "$@" --run-dir "$run_dir" --resume-or-start
