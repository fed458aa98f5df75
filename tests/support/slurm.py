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
SlurmctldPort={controller_port}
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
NodeName=one NodeHostname={host} NodeAddr={address} Port={port_one} CPUs=1 RealMemory=32000
NodeName=two NodeHostname={host} NodeAddr={address} Port={port_two} CPUs=1 RealMemory=32000
PartitionName=short Nodes=one,two Default=YES State=UP MaxTime=300
{extra_configuration}
"""


def until(condition, seconds=300):
    """Wait for the function `condition` to return something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)


def free_port(address):
    with socket.create_server((address, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def cluster(extra_configuration=""):
    """Start the cluster, and yield the environment variables that lead Slurm's commands to it.

    `extra_configuration` is added to slurm.conf. The test is skipped where the cluster cannot run.
    """
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd", "sbatch")):
        pytest.skip("Slurm is not installed; `make test-full` installs it where there is apt-get")
    host = socket.gethostname().split(".")[0]
    address = socket.gethostbyname(host)
    if not ipaddress.ip_address(address).is_loopback:
        pytest.skip("Slurm listens on the address of the host's name, which is not a loopback address here")

    # pytest's own temporary folders would not do, because a socket's path must be short.
    with TemporaryDirectory() as folder_name, ExitStack() as daemons:
        folder = Path(folder_name)
        configuration = CONFIGURATION.format(
            folder=folder,
            host=host,
            address=address,
            user=getpass.getuser(),
            controller_port=free_port(address),
            port_one=free_port(address),
            port_two=free_port(address),
            extra_configuration=extra_configuration,
        )
        (folder / "slurm.conf").write_text(configuration)
        variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        environment = os.environ | variables | {"PATH": path}

        def start_daemon(*command):
            daemon = daemons.enter_context(subprocess.Popen(command, env=environment))
            daemons.callback(daemon.terminate)

        def output_of(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        # Slurm's daemons authenticate each other through munge, so that starts first.
        (folder / "munge.key").write_bytes(os.urandom(128))
        start_daemon(
            "munged",
            "--foreground",
            "--force",
            f"--socket={folder}/munge.socket",
            f"--key-file={folder}/munge.key",
            f"--pid-file={folder}/munge.pid",
            f"--seed-file={folder}/munge.seed",
        )
        until((folder / "munge.socket").exists, 20)
        start_daemon("slurmctld", "-D", "-i")
        for node in ("one", "two"):
            (folder / node).mkdir()
            start_daemon("slurmd", "-D", "-N", node)
        until(lambda: output_of("sinfo", "--noheader", "--format=%D %T").split() == ["2", "idle"], 60)
        try:
            yield variables
        finally:
            output_of("scancel", "--me")
            until(lambda: not output_of("squeue", "--noheader"), 60)
