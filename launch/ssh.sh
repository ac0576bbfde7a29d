#!/usr/bin/env bash
# Trains across hosts that ssh reaches without a password. The same command continues a stopped run.
# r2d2 must be at the same path on each. CONFIG and RUN_DIR are on the first host.
# If a learner or a host is lost, the run is resumed on the hosts that are left.
set -euo pipefail
[ $# -ge 4 ] || {
    echo "usage: $0 HOST:LEARNERS[,HOST:LEARNERS...] INTERFACE RUN_DIR CONFIG [key=value ...]" >&2
    exit 2
}
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
hosts=$1 interface=$2 run_dir=$3
shift 3

for host in ${hosts//,/ }; do
    [[ $host =~ :([1-9][0-9]*)$ ]] || { echo "$0: write $host as HOST:LEARNERS" >&2; exit 2; }
done

on() {
    local host=$1
    shift
    case $host in
        localhost | "$(hostname)") "$@" ;;
        *) timeout 60 ssh -n -o BatchMode=yes -o ConnectTimeout=10 -- "$host" \
            "$(printf 'cd %q 2>/dev/null;' "$PWD")$(printf ' %q' "$@")" ;;
    esac
}

on_first_host() { on "${hosts%%:*}" "$@"; }

drop_lost_hosts() {
    local host left=''
    for host in ${hosts//,/ }; do
        if on "${host%:*}" true; then left+=,$host; else echo "${host%:*} is lost." >&2; fi
    done
    hosts=${left#,}
    # On a host that lacks the run, the same command would begin a new one.
    [ -n "$hosts" ] && on_first_host test -e "$run_dir/starts.json" && return
    echo "No host that is left is first and has $run_dir. Resume when that host is back." >&2
    return 2
}

launch() {
    local host total=0 where
    (($1 == 0)) || drop_lost_hosts || return
    shift
    for host in ${hosts//,/ }; do total=$((total + ${host##*:})); done
    where=(-H "$hosts" --network-interface "$interface")
    # horovodrun refuses an interface when every rank is on its own host.
    [[ $hosts == *,* || $(on_first_host hostname) != "$(hostname)" ]] || where=()
    supervise r2d2 horovodrun -np "$total" "${where[@]}" r2d2 train "$@"
}

train "$@"
