# shellcheck shell=bash disable=SC2154
# Shared by one-host.sh and ssh.sh, which each define run_dir, on_first_host and launch.

# Runs the launcher out of Ctrl-C's reach. A signal asks the ranks to save and stop; the launcher
# is only ended if they cannot be asked.
supervise() {
    local launcher status=0
    ((!signalled)) || return "$signalled"
    setsid "$@" </dev/null &
    launcher=$!
    wait "$launcher" || status=$?
    if ((signalled)); then
        trap '' INT TERM HUP
        on_first_host "$(command -v r2d2)" stop "$run_dir" || kill "$launcher" 2>/dev/null || true
        wait "$launcher" || true
        return "$signalled"
    fi
    return "$status"
}

# Launches, and after a failure resumes, R2D2_RESTARTS times at most. A launch that never began to
# train has a fault in its input, which a restart would not mend.
train() {
    local restart starts limit=${R2D2_RESTARTS:-3} status
    [[ $limit =~ ^[0-9]+$ ]] || { echo "R2D2_RESTARTS must be a whole number." >&2; exit 2; }
    signalled=0
    trap 'signalled=130' INT
    trap 'signalled=143' TERM HUP
    starts=$(starts_so_far || echo lost)
    for ((restart = 0; ; restart++)); do
        status=0
        launch "$restart" "$@" --run-dir "$run_dir" --resume-or-start || status=$?
        if ((!status || signalled || status == 2 || restart == 10#$limit)) ||
            [ "$(starts_so_far || echo lost)" = "$starts" ]; then
            return "$status"
        fi
        echo "The run failed. Restart $((restart + 1)) of $limit, from its last checkpoint." >&2
    done
}

starts_so_far() {
    # shellcheck disable=SC2016
    on_first_host sh -c 'cat -- "$1/starts.json" 2>/dev/null; true' sh "$run_dir"
}
