#!/usr/bin/env bash
# One learner for each task, with no ssh between nodes. Before the time limit it saves, requeues
# itself and goes on. If a learner is lost, it resumes the run, R2D2_RESTARTS times at most. If a
# node is lost, Slurm requeues the job on others.
#   sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 --cpus-per-task 8 --time 12:00:00 \
#       launch/slurm.sh RUN_DIR CONFIG [key=value ...]
#SBATCH --job-name=r2d2
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: sbatch $0 RUN_DIR CONFIG [key=value ...]" >&2; exit 2; }
run_dir=$1
shift

# Some releases of srun do not inherit --cpus-per-task. Without that flag, as with --cpus-per-gpu or
# --exclusive, the tasks of a node share all the cores that the job has there.
cpus=(--whole --cpu-bind=none)
[ -z "${SLURM_CPUS_PER_TASK:-}" ] || cpus=(--cpus-per-task="$SLURM_CPUS_PER_TASK")
signalled='' limit=${R2D2_RESTARTS:-3}
[[ $limit =~ ^[0-9]+$ ]] || { echo "R2D2_RESTARTS must be a whole number." >&2; exit 2; }
trap 'signalled=limit' USR1
trap 'signalled=cancel' TERM INT
starts() { cat -- "$run_dir/starts.json" 2>/dev/null || true; }
before=$(starts)
# The ranks know each other by it. srun passes it to them, and not on a command line.
R2D2_SECRET=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export R2D2_SECRET

for ((restart = 0; ; restart++)); do
    srun --kill-on-bad-exit=1 "${cpus[@]}" \
        r2d2 train "$@" --run-dir "$run_dir" --resume-or-start &
    step=$! status=0
    [ -n "$signalled" ] || wait "$step" || status=$?
    if [ -n "$signalled" ]; then
        r2d2 stop "$run_dir" || kill "$step" 2>/dev/null || true
        status=0
        wait "$step" || status=$?
        [ "$signalled" = cancel ] || scontrol requeue "$SLURM_JOB_ID"
        exit "$status"
    fi
    # A launch that never began to train has a fault in its input.
    if ((!status || restart == 10#$limit)) || [ "$(starts)" = "$before" ]; then exit "$status"; fi
    echo "The run failed. Restart $((restart + 1)) of $limit, from its last checkpoint." >&2
done
