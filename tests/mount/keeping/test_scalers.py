"""@skim keeps the scaler and helicity events, under whatever tag and whatever is cached.

skim-0.2/ holds run.hipo, which is skim_file(), and the cache that hipofs 0.2 left after reading the
_origin/entry of WHERE and of SKIM on a mount of URL. Neither may ever change.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.content import Event, File, Record, Schema
from support.selecting import SCALER_BANKS, Selected
from support.writer import write

STORED = Path(__file__).parent / "skim-0.2"
URL = "http://127.0.0.1:0/run.hipo"
MODIFIED = 1_700_000_000

PARTICLE = Schema.of("REC::Particle", 300, 31, "pid/I")
SCALERS = [Schema.of(name, 10000, 20 + n, "value/F") for n, name in enumerate(SCALER_BANKS)]
WHERE, SKIM = "@where,REC_Particle,pid.eq.11", "@skim,REC_Particle,pid.eq.11"
KEPT = [0, 2, 4, 6, 8, 10, 12]


def skim_file(compression=1):
    """An electron, then each scaler bank without a row and with one, a pion, and a tagged event."""
    events = [Event([PARTICLE.bank([211, 11])])]
    events += [Event([schema.bank([1.5] * rows)]) for schema in SCALERS for rows in (0, 1)]
    events.append(Event([PARTICLE.bank([211])]))
    records = [Record(each, compression=compression) for each in (events[:5], events[5:])]
    return File([PARTICLE, *SCALERS], [*records, Record([Event([])], tag=1)])


def origins(directory):
    return np.fromfile(directory / "_origin/entry", "<i8").tolist()


@pytest.mark.parametrize("compression", [1, 9, 10], ids=["whole", "per-bank", "per-column"])
def test_a_skim_keeps_the_scalers_under_tag_0(mount, tmp_path, compression):
    file = skim_file(compression)
    mounted = mount(write(tmp_path / "run.hipo", file), "nocache")
    assert origins(mounted / "@only,REC_Particle" / SKIM) == KEPT
    assert origins(mounted / "@3-11" / SKIM) == [4, 6, 8, 10]
    assert origins(mounted / "@where,HEL_flip,_count.eq.0" / SKIM) == [0, 2, 4, 6, 10, 12]
    Selected.of(file).where("REC::Particle", ["pid.eq.11"], skim=True).assert_matches(
        mounted / SKIM
    )


def test_a_skim_of_kept_columns_has_them_too(mount, tmp_path):
    mounted = mount(write(tmp_path / "run.hipo", skim_file()), "nocache", "keep=*")
    assert (mounted / "REC_Particle/pid").stat().st_size == 12
    assert origins(mounted / SKIM) == KEPT
    assert mounted.stats()["records_read"] == 3


def test_the_cuts_that_0_2_cached_are_served_but_not_its_skims(mount, server, tmp_path):
    own = tmp_path / f"cache/v1-{os.geteuid()}"
    shutil.copytree(STORED / "cache", own)
    for path in [own, *own.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
    served = server.root / URL
    served.parent.mkdir(parents=True)
    shutil.copy(STORED / "run.hipo", served)
    os.utime(served, (MODIFIED, MODIFIED))
    server.tamper = lambda request, reply: reply.headers.pop("ETag", None)

    mounted = mount(URL, cache_dir=own.parent, env={"http_proxy": server.url})
    assert origins(mounted / WHERE) == [0]
    assert mounted.stats()["records_read"] == 0
    assert origins(mounted / SKIM) == KEPT
