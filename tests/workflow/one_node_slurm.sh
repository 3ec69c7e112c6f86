#!/usr/bin/env bash
# A one-node Slurm with two fake GPUs, until standard input closes. The argument is a folder for logs.
#
# Run it as the first process of new mount, network, PID, IPC and UTS namespaces. Its config, key and
# state are then in memory, no other Slurm can be reached, and all of it ends with this process.
set -euo pipefail
logs=$1
[[ $$ == 1 ]] || { echo "this script must run in namespaces of its own" >&2; exit 1; }

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo wants one address besides 127.0.0.1
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs /etc/slurm # job steps look here, whatever SLURM_CONF says
mkdir /run/munge /run/slurmctld /run/slurmd
mknod /run/gpu0 c 1 3
mknod /run/gpu1 c 1 5

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
MinJobAge=3600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3 RealMemory=32000 Gres=gpu:fake:1,gpu:fake-32:1
PartitionName=unused Nodes=localhost Default=YES State=INACTIVE
PartitionName=held Nodes=localhost State=DOWN
PartitionName=short Nodes=localhost
PartitionName=accelerated Nodes=localhost
CONF
printf "Name=gpu Type=%s File=/run/gpu%s\n" fake 0 fake-32 1 > /etc/slurm/gres.conf
echo "CgroupPlugin=cgroup/v1" > /etc/slurm/cgroup.conf

mungekey --create --keyfile=/run/munge/key
munged --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log
slurmctld -D > "$logs/slurmctld.log" 2>&1 &
slurmd -D > "$logs/slurmd.log" 2>&1 &

for _ in $(seq 120); do
  if [[ $(sinfo --noheader --partition=short --format=%T 2> /dev/null) == idle ]]; then
    echo ready
    read -r || true
    exit 0
  fi
  sleep 0.5
done
cat "$logs"/*.log >&2
exit 1
