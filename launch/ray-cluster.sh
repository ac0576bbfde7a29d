#!/usr/bin/env bash
# Runs a Ray cluster for actors and async learners over ssh, until Ctrl-C. The first host is the head.
# List the learners' hosts too, with 0 CPUs. Then train with ray.address=HEAD_IP:6379.
set -euo pipefail
[ $# -ge 1 ] || { echo "usage: $0 IP:CPUS [IP:CPUS ...]" >&2; exit 2; }
port=${RAY_PORT:-6379} head=${1%:*}
token=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
if [ ! -e "$token" ]; then
    mkdir -p "$(dirname "$token")"
    draft=$(mktemp "$token.XXXXXX")
    od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$draft"
    ln "$draft" "$token" 2>/dev/null || true # Only the first to get here makes it.
    rm "$draft"
fi

# Runs on each host. The token comes as the first line of its input, never on a command line, and
# the node ends when that input closes.
# shellcheck disable=SC2016
node='
    read -r secret
    export RAY_AUTH_TOKEN_PATH=$1
    [ -e "$1" ] || (umask 077 && mkdir -p "$(dirname "$1")" && printf %s "$secret" >"$1")
    [ "$(cat "$1")" = "$secret" ] || { echo "$(hostname) has another token in $1" >&2; exit 2; }
    shift
    "$@" </dev/null &
    started=$!
    exec 3<&0
    (cat <&3; kill "$started") >/dev/null 2>&1 &
    wait "$started"
'

inputs=() links=()
forget_ended_links() {
    for i in "${!links[@]}"; do kill -0 "${links[i]}" 2>/dev/null || unset 'links[i]'; done
}
finish() {
    for input in "${inputs[@]}"; do exec {input}>&-; done
    SECONDS=0
    while forget_ended_links && [ "${#links[@]}" -gt 0 ]; do
        # A link to a host that has vanished would wait for many minutes.
        [ "$SECONDS" -lt 15 ] || kill "${links[@]}" 2>/dev/null || true
        sleep 0.2
    done
}
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

for host in "$@"; do
    ip=${host%:*}
    role=(--join "$head:$port")
    [ "${#links[@]}" -gt 0 ] || role=(--port "$port")
    remote=$(printf '%q ' bash -c "$node" node "$token" "$(command -v r2d2)" ray-node \
        --ip "$ip" --cpus "${host##*:}" "${role[@]}")
    exec {input}> >(
        for other in "${inputs[@]}"; do exec {other}>&-; done
        exec setsid ssh -o BatchMode=yes -- "$ip" "$remote"
    )
    inputs+=("$input") links+=($!)
    printf '%s\n' "$(<"$token")" >&"$input"
done

# The cluster outlives any node but its head.
while forget_ended_links && [ -v 'links[0]' ]; do sleep 1; done
false
