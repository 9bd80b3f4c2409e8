"""The analysis as files of its own, without a mount."""

import json
import resource
import subprocess
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import oxihipo

from bench import client
from bench.client import Place, Sample, Selection, in_new_process
from bench.rows import row
from bench.session import Session
from bench.trials import Hipofs, Oxihipo
from support import product


def _call_and_save(place: Place, selection: Selection) -> Sample:
    chain = oxihipo.open(place.source)
    with client.clock(place) as sample:
        arrays = client.oxihipo_arrays(chain, selection)
        for number, array in enumerate(arrays):
            np.save(place.scratch / f"{number}.npy", array)
    sample.values = client.digest(arrays)
    return sample


def _export(command: list[str], place: Place, names: list[str]) -> Sample:
    cache, out = str(place.scratch / "cache"), place.scratch / "out"
    environment = product.environment({"XDG_CACHE_HOME": cache, "TMPDIR": cache})
    with client.clock(place) as sample:
        subprocess.run(
            [*command, place.source, out, *names, ".stats.json"], env=environment, check=True
        )
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    sample.daemon_cpu = usage.ru_utime + usage.ru_stime
    sample.daemon_memory = usage.ru_maxrss * 1024
    sample.counters = json.loads((out / ".stats.json").read_bytes())
    sample.values = client.digest(np.load(out / name) for name in names)
    return sample


@dataclass(frozen=True)
class Export(Hipofs):
    """The whole command, from its start to its end, with an empty disk cache."""

    selection: Selection = field(default_factory=dict)

    def run(self, scratch: Path, home: Path) -> Sample:
        flags = [word for option in self.options for word in ("-o", option)]
        command = [str(self.binary or product.binary()), "--export", *flags]
        names = [f"{path}.npy" for path in Place("", scratch).columns(self.selection)]
        (scratch / "cache").mkdir()
        return in_new_process(_export, command, Place(self.source, scratch), names)


@row
def export(session: Session) -> None:
    """--export of the analysis as .npy files, against oxihipo's call and numpy.save."""
    path, selection = session.first, session.analysis
    in_new_process(client.require_columns, path, selection)
    save = partial(_call_and_save, selection=selection)
    peer, hipofs = session.compare(
        "`--export` of the analysis as `.npy` files",
        Oxihipo("oxihipo and `numpy.save`", path, job=save),
        Export("hipofs", path, selection=selection),
    )
    session.readings(hipofs, 1)
    session.time_over("oxihipo's and `numpy.save`", hipofs, peer, 1)
    session.peak_memory(hipofs)
