"""--skim: selected events as HIPO files of their own."""

import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import oxihipo

from bench import client
from bench.client import BANK, Place, Sample, in_new_process
from bench.rows import row
from bench.session import Result, Session
from bench.trials import Hipofs, Oxihipo
from support import product

OUT = "out.hipo"
# A bank that only some events have, which is the one cut that oxihipo can make while it writes.
REQUIRED = "REC::Cherenkov"


def _describe(sample: Sample, path: Path) -> Sample:
    """The two group events into records differently, so their values are summed in any order."""
    chain = oxihipo.open(path)
    bits = chain.numpy(BANK, "px").values.view(np.uint32)
    sample.values = f"{len(chain)} {len(bits)} {bits.sum(dtype=np.uint64)}"
    sample.counters["written"] = path.stat().st_size
    return sample


def _oxihipo_all(place: Place) -> Sample:
    with client.clock(place) as sample:
        oxihipo.open(place.source).skim(place.scratch / OUT, compression="lz4")
    return _describe(sample, place.scratch / OUT)


def _oxihipo_some(place: Place) -> Sample:
    with client.clock(place) as sample:
        chain = oxihipo.open(sorted(Path(place.source).glob("*.hipo")))
        chain.filtered(require=[REQUIRED]).skim(place.scratch / OUT, compression="lz4")
    return _describe(sample, place.scratch / OUT)


def _run(command: list[str], place: Place) -> Sample:
    with client.clock(place) as sample:
        subprocess.run([*command, place.scratch / OUT], env=product.environment(), check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    sample.daemon_cpu = usage.ru_utime + usage.ru_stime
    sample.daemon_memory = usage.ru_maxrss * 1024
    return _describe(sample, place.scratch / OUT)


@dataclass(frozen=True)
class Skim(Hipofs):
    """The whole command, from its start to its end."""

    selection: str = "@all"

    def run(self, scratch: Path, home: Path) -> Sample:
        flags = [word for option in self.options for word in ("-o", option)]
        binary = str(self.binary or product.binary())
        command = [binary, "--skim", *flags, str(self.source), self.selection]
        return in_new_process(_run, command, Place(self.source, scratch))


def _state(session: Session, hipofs: Result, peer: Result, time: float | None) -> None:
    session.time_over("oxihipo's", hipofs, peer, time)
    size = hipofs.most("written") / peer.most("written")
    session.figure("Size over oxihipo's", size, target=1.02)
    session.figure("Peak memory", hipofs.daemon_memory / (1 << 20), " MiB")


@row
def rewrite(session: Session) -> None:
    """--skim of every event, against oxihipo's skim with LZ4."""
    peer, hipofs = session.compare(
        "`--skim` of every event",
        Oxihipo("oxihipo", session.first, job=_oxihipo_all),
        Skim("hipofs", session.first),
    )
    _state(session, hipofs, peer, 0.6)


@row
def rewrite_many(session: Session) -> None:
    """--skim of a hundred files into one, under a cut."""
    directory = session.derived.many()[0].parent
    peer, hipofs = session.compare(
        f"`--skim` of a hundred files into one, under `@where,{REQUIRED}`",
        Oxihipo("oxihipo", directory, job=_oxihipo_some),
        Skim("hipofs", directory, selection=f"@where,{REQUIRED}"),
    )
    _state(session, hipofs, peer, None)
