"""A one-node Slurm on loopback, with its own config, key, sockets and ports in one folder."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess

from project import wait_until

CLIENTS = (
    "sacct",
    "sacctmgr",
    "sbatch",
    "scancel",
    "scontrol",
    "sinfo",
    "squeue",
    "srun",
    "sshare",
)
SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def configuration(folder):
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    hardware = subprocess.check_output([shutil.which("slurmd", path=SYSTEM_PATH), "-C"], text=True)
    return f"""
ClusterName=corewise
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
MpiDefault=none
{hardware.splitlines()[0]} NodeAddr=127.0.0.1
PartitionName=only Nodes=ALL Default=YES State=UP
"""


@contextlib.contextmanager
def cluster(folder):
    """Yields the PATH through which Slurm's commands reach this cluster and no other."""
    conf = folder / "slurm.conf"
    conf.write_text(configuration(folder))
    for name in ("state", "spool", "bin"):
        (folder / name).mkdir()
    (folder / "plugstack.conf").touch()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    # The executor strips SLURM_CONF before it calls srun, which would then read /etc/slurm.
    for name in CLIENTS:
        wrapper = folder / "bin" / name
        wrapper.write_text(
            f'#!/bin/sh\nSLURM_CONF={shlex.quote(str(conf))} exec {shutil.which(name)} "$@"\n'
        )
        wrapper.chmod(0o755)

    def start(name, *arguments):
        log = stack.enter_context(open(folder / f"{name}.log", "w"))  # noqa: SIM115
        command = [shutil.which(name, path=SYSTEM_PATH), *arguments]
        daemon = subprocess.Popen(
            command, stdout=log, stderr=log, env={**os.environ, "SLURM_CONF": str(conf)}
        )
        stack.callback(daemon.wait, 30)
        stack.callback(daemon.terminate)

    def ask(*words):
        return subprocess.run(
            [folder / "bin" / words[0], *words[1:]], capture_output=True, text=True
        ).stdout

    with contextlib.ExitStack() as stack:
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D", "-f", conf)
        start("slurmd", "-D", "-f", conf)
        stack.callback(ask, "scancel", "--partition=only")
        wait_until(lambda: ask("sinfo", "-h", "-o", "%t").strip() == "idle")
        yield f"{folder}/bin:{os.environ['PATH']}"
