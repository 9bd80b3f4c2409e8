"""What would limit a pass on many cores, measured on a few.

Work that one thread does, or that is done under one lock, cannot be spread over cores. If it is a
share s of the CPU time, no number of cores makes the pass more than 1/s times as fast.
Each of 64 workers has 1.6% at best; the busiest shows whether memory= lets all of them work.

A thread's CPU time is from /proc. A lock's is from locktime.c, which reads the thread's CPU clock
at each lock and unlock, so it errs upwards. It does not see the locks of malloc and of the kernel.
"""

import struct
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from bench import client
from bench.client import Place, Sample, in_new_process
from bench.rows import row
from bench.session import MIB, Session
from bench.trials import Hipofs, preloading
from support import product

SLOT = struct.Struct("=8xQQ8x")


def _thread_times(pid: int) -> list[tuple[int, str]]:
    """The nanoseconds and the name of each thread."""
    return [
        (int((task / "schedstat").read_text().split()[0]), (task / "comm").read_text().strip())
        for task in Path(f"/proc/{pid}/task").iterdir()
    ]


def _source_file(binary: Path, address: int) -> str:
    """The file of the function that has this address, past those that were inlined into it."""
    command = ["addr2line", "--inlines", "--basenames", "-e", str(binary), hex(address - 1)]
    return subprocess.check_output(command, text=True).splitlines()[-1].partition(":")[0]


@dataclass(frozen=True)
class Profiled(Hipofs):
    """Adds the shares of the busiest thread and lock to the counters, in percent."""

    def run(self, scratch: Path, home: Path) -> Sample:
        sums = scratch / "locks"
        prefix = (*self.prefix, "env", f"LOCK_TIMES={sums}", *preloading("locktime"))
        with replace(self, prefix=prefix)._mount(scratch, scratch, None) as mounted:
            sample = in_new_process(self.job, Place(mounted.path, scratch, mounted.pid))
            threads = _thread_times(mounted.pid)
            held, locker = max((ns, at) for at, ns in SLOT.iter_unpack(sums.read_bytes()))
            sample.daemon_memory = mounted.peak_rss()
            sample.counters = mounted.stats()
            mounted.kill()
        percent = sum(ns for ns, _ in threads) / 100
        sample.counters.update(
            worker_share=max(ns for ns, name in threads if name == "worker") / percent,
            thread_share=max(ns for ns, name in threads if name != "worker") / percent,
            lock_share=held / percent,
            lock=_source_file(self.binary or product.binary(), locker),
        )
        return sample


@row
def many_cores(session: Session) -> None:
    """The share of a pass in any one thread or under any one lock, at threads=64."""
    # All columns are more than the default memory holds, so they are written during the pass.
    for work, options in (
        ("without", ["nocache", f"keep={client.spell_selection(session.analysis)}"]),
        ("while writing", ["keep=*"]),
    ):
        trial = Profiled(
            "hipofs", session.first, job=client.count_rows, options=["threads=64", *options]
        )
        (result,) = session.compare(f"A pass at `threads=64`, {work} the cache", trial)
        locks = " or ".join(sorted({f"`{sample.counters['lock']}`" for sample in result.samples}))
        session.figure("In the busiest worker", result.most("worker_share"), "%", "<", 2)
        session.figure("In the busiest other thread", result.most("thread_share"), "%", "<", 2)
        session.figure(
            f"Under the busiest lock, of {locks}", result.most("lock_share"), "%", "<", 2
        )
        session.figure("Written meanwhile", result.most("disk_bytes_written") / MIB, " MiB")
        session.peak_memory(result)
