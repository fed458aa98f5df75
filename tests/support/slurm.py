"""A real Slurm with two nodes, all on this machine's loopback, with its files in one folder."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=2
SlurmdParameters=config_overrides
KillWait=2
NodeName=one NodeHostname={host} NodeAddr={address} Port={ports[1]} CPUs=1 RealMemory=32000
NodeName=two NodeHostname={host} NodeAddr={address} Port={ports[2]} CPUs=1 RealMemory=32000
PartitionName=short Nodes=one,two Default=YES State=UP MaxTime=300
{more}
"""


def until(condition, seconds=300):
    """Wait for the condition to return something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return value


def free_port(address):
    with socket.create_server((address, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def cluster(more=""):
    """Yield the environment's variables that lead Slurm's commands to it. `more` goes into slurm.conf."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd", "sbatch")):
        pytest.skip("Slurm is not installed; `make test-full` installs it where there is apt-get")
    address = socket.gethostbyname(host := socket.gethostname().split(".")[0])
    if not ipaddress.ip_address(address).is_loopback:
        pytest.skip("Slurm listens on the address of the host's name, which is not a loopback address here")
    with TemporaryDirectory() as name, ExitStack() as daemons:  # a socket's path must be short
        folder, ports = Path(name), [free_port(address) for _ in range(3)]
        variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        environment = os.environ | variables | {"PATH": path}
        values = {"host": host, "address": address, "ports": ports, "user": getpass.getuser()}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, more=more, **values))
        (folder / "munge.key").write_bytes(os.urandom(128))

        def start(*command):
            daemon = daemons.enter_context(subprocess.Popen(command, env=environment))
            daemons.callback(daemon.terminate)

        def ask(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        until((folder / "munge.socket").exists, 20)
        start("slurmctld", "-D", "-i")
        for node in ("one", "two"):
            (folder / node).mkdir()
            start("slurmd", "-D", "-N", node)
        until(lambda: ask("sinfo", "--noheader", "--format=%D %T").split() == ["2", "idle"], 60)
        try:
            yield variables
        finally:
            ask("scancel", "--me")
            until(lambda: not ask("squeue", "--noheader"), 60)
