"""events.hipo keeps each event whole, or says why it cannot."""

import errno
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import oxihipo
import pytest

from support import samples
from support.events import read_events, read_records
from support.model import Model, assert_same
from support.packing import pack_event
from support.selecting import Selected
from support.writer import WHOLE, Composite, Event, File, Node, Record, Schema, write

A = Schema.of("A::b", 1, 1, "x/I,y/S,z/D#2")
C = Schema.of("C", 1, 2, "c/B")
ROWS = A.bank([1, 2], [3, 4], [[5, 6], [7, 8]])


def odd_event(order):
    """All that no column shows, in values that have this byte order."""
    composite = Composite(7, 1, "b2sd", [(1, 2, 3, 4), (5, 6, 7, 8)])
    plain = [
        Node(9, kind, kind, np.arange(3, dtype=order + dtype).tobytes())
        for kind, dtype in {1: "i1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "u1", 8: "i8"}.items()
    ]
    nodes = [composite, ROWS, C.bank([]), *plain, A.bank([9]), composite, C.bank([1])]
    return Event(nodes, tag=5, magic=b"EV4a", mask=0x01020304)


def stored(event, record):
    """A split layout has the first node of each id, in order, and no more of the header."""
    if record.compression in WHOLE:
        return event
    firsts = {(n.group, n.item): n for n in (each.encode("<") for each in reversed(event.nodes))}
    return Event([firsts[key] for key in sorted(firsts)], event.tag)


def refusal(mounted, name):
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        (mounted / name / "events.hipo").read_bytes()
    return mounted.log.splitlines()[-1]


@pytest.mark.parametrize("big_endian", [False, True])
def test_an_event_keeps_all_its_bytes_and_a_record_its_user_word(mount, tmp_path, big_endian):
    events = [odd_event(">" if big_endian else "<"), Event()] * 20
    records = [Record(events, 3, 0, user_word=-7), Record(events, user_word=1 << 40)]
    mounted = mount(write(tmp_path / "run.hipo", File([A, C], records, big_endian=big_endian)))
    whole = [pack_event(odd_event("<")), pack_event(Event())]
    narrow = pack_event(replace(odd_event("<"), nodes=[Schema.of("", 1, 1, "y/S").bank([3, 4])]))
    for name, expected in {
        ".": whole * 20,
        "@filled": whole * 20,
        "@where,A_b": whole[:1] * 20,
        "@only,A_b.y": [narrow, whole[1]] * 20,
    }.items():
        got = read_records((mounted / name / "events.hipo").read_bytes())
        assert [(each.tag, each.user_word) for each in got] == [(3, -7), (0, 1 << 40)]
        assert [each.events for each in got] == [expected] * 2, name
    assert (mounted / "@nodes/7_1/c0").read_bytes() == bytes([1, 5] * 40)


def test_any_layout_gives_all_that_it_stores(mount, tmp_path):
    files = [replace(samples.random_file(seed), big_endian=False) for seed in range(25)]
    for seed, file in enumerate(files):
        write(tmp_path / f"{seed}.hipo", file)
    mounted = mount(tmp_path)
    for seed, file in enumerate(files):
        expected = [
            pack_event(stored(event, record))
            for record in file.records
            for event in list(record.events) * record.repeat
        ]
        assert read_events((mounted / f"{seed}.hipo/events.hipo").read_bytes()) == expected, seed
        assert (
            read_events((mounted / f"{seed}.hipo/@3-40/events.hipo").read_bytes()) == expected[3:40]
        )


def test_column_streams_of_a_bank_that_the_dictionary_lacks_are_joined(mount, tmp_path):
    events = [Event([A.bank(*([value] * rows for value in (1, 2, [3, 4])))]) for rows in (4, 0, 6)]
    file = File([A], [Record(events, compression=8, version=3)], json_schemas=False)
    written = write(tmp_path / "run.hipo", replace(file, dictionary_compression=0))
    written.patch(written.path.read_bytes().index(b"/1/1}"), b"/2")
    assert read_events((mount(written) / "events.hipo").read_bytes()) == [*map(pack_event, events)]


def test_selections_in_any_order_take_two_readings(mount, tmp_path):
    file = samples.ordinary_file(records=6)
    (tmp_path / "odd.txt").write_text("\n".join(map(str, range(1, 100, 2))))
    written = write(tmp_path / "run.hipo", file)
    name = "@20-290/@where,REC_Particle,px.gt.0/@5-200/@where,REC_Traj,x.gt.1/@pick,odd.txt"
    chosen = Selected.of(file).range(20, 290).where("REC::Particle", ["px.gt.0"]).range(5, 200)
    chosen = chosen.where("REC::Traj", ["x.gt.1"]).pick(range(1, 100, 2))
    mounted = mount(written, f"picks={tmp_path}")
    expected = [pack_event(event) for run in chosen.model.runs for event in run.events]
    assert read_events((mounted / name / "events.hipo").read_bytes()) == expected != []
    assert mounted.stats()["records_read"] <= 2 * len(file.records)


@pytest.mark.once
@pytest.mark.parametrize(("compression", "name"), [(1, "@where,REC_Particle"), (7, ".")])
def test_records_of_the_usual_size_are_read_twice_in_little_memory(
    mount, tmp_path, compression, name
):
    file = samples.ordinary_file(0, 1, 800, 93, repeat=16, compression=compression)
    written = write(tmp_path / "run.hipo", file)
    mounted = mount(written, "memory=128M", "threads=16")
    subprocess.run(["cp", mounted / name / "events.hipo", os.devnull], check=True)
    stats = mounted.stats()
    assert stats["bytes_read"] <= 2.2 * written.size
    assert stats["memory_peak"] <= stats["memory_limit"]


def test_banks_that_share_an_id_are_parted_and_the_first_config_is_kept(mount, tmp_path):
    one, two, idle = (Schema.of(name, 1, 1, "x/I") for name in ("One", "Two", "Idle"))
    events = [Event([one.bank([1]), one.bank([9]), Node(5, 5, 6, b"text")])]
    files = [
        File([replace(idle, item=2)], config=[("beam", "0")]),
        File([one], [Record(events)], config=[("beam", "10")], tag_names=[("dvcs", 3)]),
        File([two], [Record([Event([two.bank([2, 3])])], 7, 10)], config=[("beam", "6")]),
    ]
    for i, file in enumerate(files):
        write(tmp_path / f"source/{i}.hipo", file)
    mounted = mount(tmp_path / "source")
    path = shutil.copyfile(mounted / "@all/events.hipo", tmp_path / "copy.hipo")
    moved = Event([replace(two, group=30000).bank([2, 3])])
    assert read_events(path.read_bytes()) == [pack_event(events[0]), pack_event(moved)]
    copy = mount(path)
    assert (copy / "Two/x").read_bytes() == struct.pack("<2i", 2, 3)
    assert (copy.info()["config"], copy.info()["tag_names"]) == ({"beam": "10"}, {"dvcs": 3})
    assert copy.info()["faults"] == []
    assert oxihipo.open(path).config == {"beam": "10"}
    assert oxihipo.open(path).tag_names == {"dvcs": 3}
    assert "Two has group 30000 and item 1" in mounted.log
    assert re.search(r"config and tag names of \S*1.hipo; those of \S*2.hipo differ", mounted.log)


@pytest.mark.parametrize("columns", ["x/I,y/S", "x/I,y/I,z/D#2", "y/S,x/I,z/D#2"])
def test_files_that_differ_in_a_bank_fail_and_name_an_only_that_works(mount, tmp_path, columns):
    other = Schema.of(A.name, 1, 1, columns)
    write(tmp_path / "0.hipo", File([A, C], [Record([Event([C.bank([1])]), Event([ROWS])])]))
    write(tmp_path / "1.hipo", File([other], [Record([Event([other.bank(x=[9])])], 0, 7)]))
    mounted = mount(tmp_path)
    line = refusal(mounted, "@all")
    assert re.search(r"\d.hipo: record 0 .* differ in column [yz] of A::b", line)
    only = re.search(r"@only\S+", line)[0]
    copy = shutil.copyfile(mounted / "@all" / only / "events.hipo", tmp_path / "copy")
    assert (mount(copy) / "A_b/x").read_bytes() == struct.pack("<3i", 1, 2, 9)
    assert (mounted / "@all/A_b/x").read_bytes() == struct.pack("<3i", 1, 2, 9)
    assert len(read_events((mounted / "@all/@where,C/events.hipo").read_bytes())) == 1


def test_what_cannot_be_kept_fails_with_its_cause_and_only_leaves_it_out(mount, tmp_path):
    both = [Record([Event([ROWS, C.bank([1])])])]
    write(tmp_path / "big.hipo", File([C], both, big_endian=True))
    write(tmp_path / "chain/0.hipo", File([C], both))
    write(tmp_path / "chain/1.hipo", File([Schema.of("Other", 1, 1, "v/B")]))
    mounted = mount(tmp_path)
    for name, cause in {
        "big.hipo": "node (1,1) is big-endian",
        "chain/@all": "node (1,1) is no bank in this file, but would be read as Other",
    }.items():
        assert cause in (line := refusal(mounted, name))
        assert "@only" in line
        content = (mounted / name / "@only,C/events.hipo").read_bytes()
        assert read_events(content) == [pack_event(Event([C.bank([1])]))]


def test_a_damaged_stream_fails_the_open_unless_only_leaves_it_out(mount, tmp_path):
    written = write(tmp_path / "bad.hipo", samples.ordinary_file(compression=8, version=3))
    stream = next(each for each in written.records[2].streams if each.item == samples.TRAJ.item)
    written.patch(stream.position, b"junk")
    mounted = mount(written)
    assert len(read_events((mounted / "@only,REC_Particle/events.hipo").read_bytes())) == 200
    assert mounted.stats()["bytes_read"] < written.size
    assert "record 2" in refusal(mounted, ".")


# In a process of its own, since the library ends the process on what it dislikes.
REFERENCE_READER = """
import json, sys, hipopybind as hipo
reader, dictionary, event = hipo.Reader(), hipo.Dictionary(), hipo.Event()
reader.open(sys.argv[1])
reader.readDictionary(dictionary)
banks = {name: hipo.Bank(dictionary.getSchema(name)) for name in dictionary.getSchemaList()}
getters = dict(B="getByte", S="getShort", I="getInt", L="getLong", F="getFloat", D="getDouble")
wanted, values, tags = json.loads(sys.argv[2]), {}, []
while reader.next(event):
    tags.append(event.getTag())
    for name, column, kind in wanted:
        event.getStructure(banks[name])
        get = getattr(banks[name], getters[kind])
        rows = [get(column, row) for row in range(banks[name].getRows())]
        values.setdefault(column, []).append(rows)
print(json.dumps([sorted(banks), tags, values]))
"""


@pytest.mark.once
def test_the_reference_library_reads_what_was_zstd_and_per_column(mount, tmp_path):
    bank, other = Schema.of("T::all", 1, 1, "b/B,s/S,i/I,l/L,f/F,d/D"), Schema.of("X", 1, 2, "x/B")
    rng = np.random.default_rng(0)
    records = []
    for tag, compression in ((0, 4), (1, 8), (0, 5)):
        banks = samples.random_banks(rng, bank, rng.integers(0, 4, 30))
        events = [Event([each, other.bank([1])], i) for i, each in enumerate(banks)]
        records.append(Record(events, tag, compression))
    file = File([bank, other], records, config=[("k", "v"), ("l", "w")], tag_names=[("a", 1)])
    mounted = mount(write(tmp_path / "run.hipo", file))
    wanted = json.dumps([(bank.name, column.name, column.type) for column in bank.columns])

    for name, model in (("@only,T_all", Model.of(file)), ("@0-0", Model.of(file).range(0, 0))):
        command = [sys.executable, "-c", REFERENCE_READER, mounted / name / "events.hipo", wanted]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        banks, tags, values = json.loads(output.splitlines()[-1])
        assert banks == ["T::all", "X"]
        assert tags == model.column("_events", "tag").tolist()
        for column in bank.columns if model.events else []:
            assert list(map(len, values[column.name])) == model.counts(bank.name).tolist()
            got = np.array([value for rows in values[column.name] for value in rows])
            assert_same(got.astype(column.dtype), model.column(bank.name, column.name), column)
