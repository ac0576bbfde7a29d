# shellcheck shell=bash
# Shared by one-host.sh and ssh.sh, which each define ask_to_stop.

# horovodrun copies the whole environment onto command lines, where anyone on a host can read it.
drop_secrets() {
    local name
    for name in $(compgen -e); do
        case $name=${!name} in
            *TOKEN=* | *SECRET*=* | *PASSWORD*=* | *_KEY=* | *_KEY_ID=* | *=*://*:*@*)
                echo "Not passing $name to the learners. Pass secrets as files." >&2
                unset "$name"
                ;;
        esac
    done
}

# Runs the launcher out of Ctrl-C's reach. A signal asks the ranks to save and stop; the launcher
# is only ended if they cannot be asked.
supervise() {
    local launcher signalled=0 status=0
    drop_secrets
    setsid "$@" </dev/null &
    launcher=$!
    trap 'signalled=130' INT
    trap 'signalled=143' TERM HUP
    wait "$launcher" || status=$?
    if ((signalled)); then
        trap '' INT TERM HUP
        ask_to_stop || kill "$launcher" 2>/dev/null || true
        wait "$launcher" || true
        return "$signalled"
    fi
    return "$status"
}
