#!/bin/sh
# Runs a command beside a private one-node Slurm, and stops that Slurm however the command ends.
#
#   tools/slurm.sh COMMAND [ARGUMENT...]
#
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. The cluster lives in namespaces of its
# own: its only network is loopback, and the kernel ends every daemon and job when this script ends, even by kill -9.
set -eu

if [ "${1-}" != --inside ]; then
  [ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }
  [ "$(id -u)" = 0 ] || { echo "$0: the test cluster needs root" >&2; exit 2; }
  for program in munged slurmctld slurmd sbatch ip; do
    command -v $program >/dev/null || { echo "$0: $program is not installed" >&2; exit 2; }
  done
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  trap 'kill -9 $!; exit 130' INT TERM HUP
  # In the background, since a shell runs no trap while it waits for a command in the foreground.
  setpriv --pdeathsig KILL unshare --net --uts --pid --mount-proc --kill-child "$0" --inside "$state" "$@" &
  wait $!
  exit
fi

state=$2
shift 2
ip link set lo up
# Slurm resolves with AI_ADDRCONFIG, for which a host with only 127.0.0.1 has no IPv4 at all.
ip address add 127.0.0.2/8 dev lo
# With NoInAddrAny the daemons listen on the address of the host's name.
hostname localhost

# munged wants every folder above its socket open to all.
chmod 755 "$state"
mkdir "$state/controller" "$state/node"
mungekey --create --keyfile "$state/munge.key"
munged --key-file "$state/munge.key" --socket "$state/munge.socket" --pid-file "$state/munge.pid" \
  --log-file "$state/munge.log" --seed-file "$state/munge.seed"

export SLURM_CONF="$state/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=lucl
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
KillWait=2
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=other Nodes=localhost State=UP
END
slurmctld
slurmd

deadline=$(($(date +%s) + 60))
until [ "$(sinfo --noheader --partition main --format %T)" = idle ]; do
  [ "$(date +%s)" -lt $deadline ] || { echo "$0: Slurm did not start" >&2; tail "$state"/*.log >&2; exit 2; }
  sleep 0.2
done

LUCL_TEST_SLURM=1 "$@"
