#!/bin/bash
#SBATCH --job-name=hipofs
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#
# A Slurm array job in which task N mounts the source on line N of LIST, counting from 1, and runs
# COMMAND with the mountpoint as its last argument:
#
#     sbatch --array=1-"$(wc -l < runs.txt)" hipofs-array.sbatch runs.txt python3 analyse.py
#
# hipofs takes its thread count and memory cap from the job's limits. Its cache is on the node's
# scratch disk, where the tasks of one user share it. MOUNT_OPTIONS adds to hipofs's -o.
#
# A task ends with COMMAND's status, or with 12 in place of 0 if a read failed or a source changed.
set -euo pipefail

fail() {
    printf 'hipofs-array: %s\n' "$1" >&2
    exit 2
}

(($# >= 2)) || fail "usage: sbatch --array=1-N hipofs-array.sbatch LIST COMMAND..."
list=$1
shift
task=${SLURM_ARRAY_TASK_ID:-}
[[ $task =~ ^[1-9][0-9]*$ ]] || fail "submit this with --array=1-N: tasks count from 1"
source=$(sed -n "${task}{s/\r\$//;p}" <"$list")
[[ -n $source ]] || fail "$list names no source on line $task"

scratch=${SLURM_TMPDIR:-${TMPDIR:-/tmp}}
cache=$scratch/hipofs-cache-$UID
mountpoint=$(mktemp -d "$scratch/hipofs.XXXXXX")
trap 'rmdir "$mountpoint"' EXIT
# Slurm signals every process of a cancelled job. Outlast hipofs, to remove the mountpoint after it.
trap : TERM

hipofs -o "cache_dir=${cache//,/\\,}${MOUNT_OPTIONS:+,$MOUNT_OPTIONS}" "$source" "$mountpoint" \
    -- "$@" "$mountpoint"
