"""Version 1 of the disk cache: what earlier releases wrote is served, and nonsense is not.

v1/ holds run.hipo, which is stored_file(), and the cache that 8ef3b71 left after read_all() on a
mount of URL with `salvage,keep=*`.

v1/cache-0.2 is what 2359c3d left after two mounts of URL. The first read REC_Particle/px, and
stored the rest of that bank in a segment whose name begins with zeros. The second read
REC_Particle/pid, which it copied out of there, and SELECTED. v1/shared-0.2 is from its --index.

None of these may ever change.
"""

import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

from support.content import Bank, Composite, Event, File, Node, Record, Schema
from support.model import Model, assert_same
from support.segments import COMPOSITES, COUNTS, VERIFIED, read_segment, write_segment

STORED = Path(__file__).parent / "v1"

# A version holds the URL, so the server is the proxy for one that is always the same.
URL = "http://127.0.0.1:0/run.hipo"
MODIFIED = 1_700_000_000

PARTICLE = Schema.of("REC::Particle", 300, 31, "pid/I,px/F,charge/B")
TRAJ = Schema.of("REC::Traj", 300, 40, "pindex/S,path/D")
PARTICLE_ID, TRAJ_ID, COMPOSITE_ID = 300 << 8 | 31, 300 << 8 | 40, 1 << 24 | 997 << 8 | 5
EVENTS = 6
SELECTED = "@where,REC_Particle,px.gt.20/REC_Particle/px"


def stored_event(number):
    def bank(schema, rows):
        values = np.arange(rows) + 3 * number
        return Bank(schema, [(values + i).astype(c.dtype) for i, c in enumerate(schema.columns)])

    nodes = [bank(PARTICLE, number % 3), bank(TRAJ, 2 + number % 2)]
    if number % 2:
        nodes.append(Composite(997, 5, "sif", [(number, -r, r / 4) for r in range(number % 6)]))
    nodes.append(Node(998, 2, 6, b"text"))
    if number % EVENTS == 0:
        nodes.append(bank(TRAJ, 1))
    return Event(nodes, tag=number)


def stored_file():
    events = [stored_event(number) for number in range(3 * EVENTS)]
    return File([PARTICLE, TRAJ], [Record(events[at : at + EVENTS]) for at in (0, 6, 12)])


def expected_files():
    model = Model.of(stored_file())
    composite = {f"@nodes/997_5/{name}": each for name, each in model.composite(997, 5).items()}
    return {**dict(model.all_columns()), **composite}


def read_all(mounted):
    for name, values in expected_files().items():
        assert (mounted / name).stat().st_size == values.nbytes, name
        assert_same((mounted / name).read_bytes(), values, name)


@pytest.fixture
def cache(tmp_path, request):
    own = tmp_path / f"cache/v1-{os.geteuid()}"
    shutil.copytree(STORED / getattr(request, "param", "cache"), own)
    for path in [own, *own.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
    return own.parent


@pytest.fixture
def mount_stored(mount, server, cache):
    served = server.root / URL
    served.parent.mkdir(parents=True)
    shutil.copy(STORED / "run.hipo", served)
    os.utime(served, (MODIFIED, MODIFIED))
    server.tamper = lambda request, reply: reply.headers.pop("ETag", None)
    return lambda *options: mount(URL, *options, cache_dir=cache, env={"http_proxy": server.url})


@pytest.mark.parametrize("options", [[], ["salvage"]], ids=["counts", "verified"])
def test_the_stored_cache_is_served_without_a_data_record(mount_stored, options):
    mounted = mount_stored(*options)
    read_all(mounted)
    assert mounted.stats()["records_read"] == 0


@pytest.mark.parametrize("cache", ["cache-0.2"], indirect=True)
def test_the_cache_of_0_2_is_served_without_a_data_record(mount_stored):
    mounted = mount_stored()
    expected = expected_files()
    for name in ("px", "pid", "charge", "_offsets"):
        path = f"REC_Particle/{name}"
        assert_same((mounted / path).read_bytes(), expected[path], path)
    px = expected["REC_Particle/px"]
    assert_same((mounted / SELECTED).read_bytes(), px[px > 20], SELECTED)
    assert mounted.stats()["records_read"] == 0


def test_the_shared_index_of_0_2_gives_sizes_without_a_data_record(mount_stored):
    mounted = mount_stored("nocache", f"shared_index={STORED / 'shared-0.2'}")
    for name, values in Model.of(stored_file()).all_columns():
        assert (mounted / name).stat().st_size == values.nbytes, name
    assert mounted.stats()["records_read"] == 0


def payloads(cache):
    return {
        (entry.content, entry.record, part): bytes(data)
        for path in cache.glob("*/*/*")
        for entry in read_segment(path)
        for part, data in entry.parts.items()
    }


def test_the_payloads_are_as_documented(cache):
    found = payloads(cache)
    counts = struct.pack("<2Q6I", 1, EVENTS, PARTICLE_ID, 6, 4, TRAJ_ID, 15, 6)
    assert found[COUNTS, 1, 0] == found[VERIFIED, 1, 0] == counts
    assert found[COMPOSITES, 1, 0] == struct.pack("<3I256s", COMPOSITE_ID, 9, 3, b"sif")
    assert found[PARTICLE_ID, 1, 0] == struct.pack("<7I", 0, 0, 1, 3, 3, 4, 6)
    assert found[PARTICLE_ID, 1, 2] == struct.pack("<6f", 22, 25, 26, 31, 34, 35)


def test_the_same_payloads_are_written_today(mount_stored, cache):
    stored = payloads(cache)
    shutil.rmtree(cache)
    with mount_stored("salvage", "keep=*") as mounted:
        read_all(mounted)
    written = payloads(cache)
    assert {key: written.get(key) for key in stored} == stored


def put(at, *values):
    return lambda data: struct.pack_into(f"<{len(values)}I", data, at, *values)


def resize(length):
    def change(data):
        data[:] = data[:length].ljust(length, b"\0")

    return change


HUGE = (1 << 32) - 1
NONSENSE = {
    "descending offsets": (PARTICLE_ID, 0, put(4, 5, 3, 1)),
    "an offset far beyond the rows": (PARTICLE_ID, 0, put(8, 1 << 30)),
    "offsets that start late": (PARTICLE_ID, 0, put(0, 1, 1)),
    "offsets that end late": (PARTICLE_ID, 0, put(24, HUGE)),
    "offsets that end early": (PARTICLE_ID, 0, put(24, 5)),
    "too few offsets": (PARTICLE_ID, 0, resize(8)),
    "no offsets": (PARTICLE_ID, 0, resize(0)),
    "a short column": (PARTICLE_ID, 2, resize(5)),
    "a long column": (PARTICLE_ID, 2, resize(4000)),
    "more rows than a record can hold": (COUNTS, 0, put(20, HUGE)),
    "more events than the record has": (COUNTS, 0, put(24, HUGE)),
    "fewer rows than events": (COUNTS, 0, put(20, 1)),
    "banks out of order": (COUNTS, 0, put(16, TRAJ_ID, 15, 6, PARTICLE_ID, 6, 4)),
    "half a count": (COUNTS, 0, resize(22)),
    "too many rows of a composite": (COMPOSITES, 0, put(4, HUGE)),
    "a format without an end": (COMPOSITES, 0, put(12, *[0x62626262] * 64)),
}


@pytest.mark.parametrize("case", NONSENSE)
def test_nonsense_with_sound_checksums_is_not_served(mount_stored, cache, case):
    content, part, change = NONSENSE[case]
    before = payloads(cache)
    for path in cache.glob("*/*/*"):
        entries = list(read_segment(path))
        for entry in entries:
            if (entry.content, entry.record) == (content, 1) and part in entry.parts:
                change(entry.parts[part])
        write_segment(path, path.parent.name, entries)
    assert payloads(cache) != before

    mounted = mount_stored()
    for name, values in expected_files().items():
        if case == "a format without an end" and name.startswith("@nodes"):
            # A composite whose records disagree on its format has no columns.
            with pytest.raises(OSError, match=r"No such file|Input/output"):
                (mounted / name).read_bytes()
        else:
            assert_same((mounted / name).read_bytes(), values, name)
    table = (mounted / "REC_Particle/table.txt").read_text()
    assert table.count("\n") == 1 + Model.of(stored_file()).rows("REC::Particle")


def test_segments_that_are_written_by_the_docs_are_served(mount_stored, cache):
    """So the nonsense above is not merely caught by a checksum."""
    for path in cache.glob("*/*/*"):
        write_segment(path, path.parent.name, list(read_segment(path)))
    mounted = mount_stored()
    read_all(mounted)
    assert mounted.stats()["records_read"] == 0
