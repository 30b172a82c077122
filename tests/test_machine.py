"""Made-up /sys, /proc and cgroup trees, up to 2 sockets of 64 cores."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corewise.config.pinning import deal
from corewise.records.machine import Core
from corewise.system.cgroups import Cgroups
from corewise.system.counters import idle_and_steal_s, working_cpus
from corewise.system.machine import available_memory_mb, read_host
from corewise.system.maps import interpreter_data


def server(project, sockets, cores, allowed=None):
    total = sockets * cores
    for cpu in range(2 * total):
        path = f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        project.write(path, f"{cpu % total},{cpu % total + total}")
    for node in range(sockets):
        first, last = node * cores, (node + 1) * cores - 1
        project.write(
            f"sys/devices/system/node/node{node}/cpulist",
            f"{first}-{last},{first + total}-{last + total}",
        )
    project.write("sys/devices/system/cpu/online", f"0-{2 * total - 1}")
    project.write("proc/cpuinfo", "model name\t: Big   Iron\nflags: amx_bf16")
    return read_host(root=project.folder, allowed=allowed or set(range(2 * total)))


def test_a_two_socket_server_is_read_and_dealt_out_by_node(project):
    host = server(project, 2, 64)
    machine = host.machine
    assert (machine.cpus, machine.physical_cores, machine.nodes) == (256, 128, 2)
    assert (machine.label, machine.fast_bfloat16) == ("Big Iron, 256 cores", True)
    masks = deal(host.cores, [32] * 4)
    assert masks[0] == [*range(32), *range(128, 160)]
    assert [{cpu % 128 // 64 for cpu in mask} for mask in masks] == [{0}, {1}, {0}, {1}]
    assert len(deal(host.cores, [100])[0]) == 200
    assert deal(host.cores, [65, 64]) is None


def test_only_allowed_cpus_are_dealt(project):
    host = server(project, 1, 4, allowed={0, 4, 1})
    assert (host.machine.online_cpus, host.machine.physical_cores) == (8, 2)
    assert deal(host.cores, [1, 1]) == [[0, 4], [1]]


def test_performance_cores_go_first(project):
    project.write("sys/devices/cpu_core/cpus", "2-3")
    cores = read_host(root=project.folder, allowed={0, 1, 2, 3}).cores
    assert deal(cores, [1, 1, 1]) == [[2], [3], [0]]


@given(st.integers(1, 4), st.integers(1, 64), st.integers(1, 32), st.integers(1, 16))
def test_no_core_is_shared_and_no_worker_straddles_without_need(nodes, per_node, workers, each):
    cores = [Core([number], number // per_node) for number in range(nodes * per_node)]
    masks = deal(cores, [each] * workers)
    assert (masks is None) == (workers * each > len(cores))
    if masks:
        assert len({cpu for mask in masks for cpu in mask}) == workers * each
        within = sum(len({cpu // per_node for cpu in mask}) == 1 for mask in masks)
        assert within == min(workers, nodes * (per_node // each))


def test_cgroup_v2_takes_the_tightest_limit_among_the_parents(project):
    project.write("proc/self/cgroup", "0::/pod/box")
    project.write("proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw")
    project.write("sys/fs/cgroup/pod/box/cpu.max", "max 100000")
    project.write("sys/fs/cgroup/pod/cpu.max", "150000 100000")
    project.write("sys/fs/cgroup/pod/cpu.stat", "nr_periods 50\nnr_throttled 30")
    project.write("sys/fs/cgroup/pod/memory.max", str(1000 * 2**20))
    project.write("sys/fs/cgroup/pod/memory.current", str(700 * 2**20))
    project.write("sys/fs/cgroup/pod/memory.stat", f"inactive_file {100 * 2**20}")
    project.write("proc/meminfo", "MemAvailable: 8000000 kB")
    assert Cgroups(root=project.folder).throttled_s() == pytest.approx(3)
    assert read_host(root=project.folder, allowed=set(range(8))).machine.usable == 1.5
    assert available_memory_mb(project.folder) == 400


@pytest.mark.parametrize(("quota", "cores"), [("50000", 0.5), ("-1", None)])
def test_cgroup_v1_inside_a_container(project, quota, cores):
    project.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/abc")
    project.write(
        "proc/self/mountinfo",
        "1 0 0:1 /docker/abc /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct",
    )
    project.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota)
    project.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000")
    assert Cgroups(root=project.folder).quota() == cores


def test_idle_and_steal_count_only_our_cpus():
    stat = "cpu 9 9 9 9 9 9 9 9\ncpu0 1 0 1 100 50 0 0 20\ncpu1 1 0 1 999 0 0 0 999"
    assert idle_and_steal_s({0}, stat) == pytest.approx((1.5, 0.2))


def test_a_launchers_wide_mask_does_not_hide_a_narrow_one_and_pinned_workers_add_up():
    assert working_cpus([(0.01, {0, 1}), (0.2, {0}), (0.2, {0})]) == 1
    assert working_cpus([(1.0, {cpu}) for cpu in range(64)]) == 64


def test_the_gil_is_sought_only_in_the_interpreters_own_data():
    maps = (
        "1000-2000 r-xp 0 0:0 1 /lib/libpython3.11.so.1.0\n"
        "2000-3000 rw-p 0 0:0 1 /lib/libpython3.11.so.1.0\n"
        "3000-4000 rw-p 0 0:0 0\n"
        "4000-5000 rw-p 0 0:0 0 [heap]\n"
        "5000-6000 rw-p 0 0:0 1 /lib/python3.11/libtorch_python.so\n"
    )
    assert interpreter_data(maps) == [range(0x2000, 0x3000), range(0x3000, 0x4000)]
