#!/usr/bin/env bash
# A Slurm job that carries on past its time limit. Copy it, set the resources, and submit it with Krylith's
# arguments:
#   sbatch krylith.sbatch solve A.h5 -o x.h5 --checkpoint A.checkpoint
#   sbatch krylith.sbatch batch jobs.txt --resume --junit results.xml

#SBATCH --job-name=krylith
#SBATCH --nodes=1
# One rank for each GPU. Every rank sees all its node's GPUs, which NCCL needs, and Krylith deals them out.
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
# Long enough to finish a set-up and to write the checkpoint.
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# A run that cannot resume would only do the same work again.
most_requeues=0
for argument in "$@"; do
    case $argument in --checkpoint | --checkpoint=* | --resume) most_requeues=20 ;; esac
done

# mpirun passes the signal on to the ranks, which save and stop. So does srun, where MPI is built for it.
warned=
trap 'warned=yes; kill -USR1 "$launcher"' USR1
OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1} mpirun --bind-to none "${KRYLITH:-krylith}" "$@" &
launcher=$!

# A signal ends the first wait early. The last gives the program's own status.
while kill -0 "$launcher" 2> /dev/null; do wait "$launcher"; done
wait "$launcher"
status=$?

if [[ -n $warned ]] && ((status != 0 && ${SLURM_RESTART_COUNT:-0} < most_requeues)); then
    echo "Stopped before the time limit; queuing job $SLURM_JOB_ID again"
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
