"""A damaged file gives right values or an error, and with salvage its good records."""

import contextlib
import errno
import random
import re
import struct
from dataclasses import replace

import numpy as np
import pytest

from support import samples
from support.damage import (
    DAMAGES,
    PX,
    TRAILER_POSITION,
    VICTIM,
    assert_fromfile_fails,
    flip,
    without,
)
from support.model import Model, assert_same, assert_tree_matches
from support.mount import MountError
from support.writer import Event, File, Node, Record, write

FILE = samples.ordinary_file()
UNCLOSED = replace(FILE, closed=False)


def dropped(info):
    return [(each["record"], each["position"], each["events"]) for each in info["dropped"]]


# One damaged record.


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    top = tmp_path_factory.mktemp("damaged")
    return top, {name: damage.write(top / f"{name}.hipo") for name, damage in DAMAGES.items()}


@pytest.fixture(scope="module")
def strict(module_mount, damaged):
    return module_mount(damaged[0])


@pytest.fixture(scope="module")
def salvaged(module_mount, damaged):
    return module_mount(damaged[0], "salvage")


@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_record_fails_numpy_and_is_logged_once(strict, damaged, name):
    for path in (PX, PX, f"{PX}.npy", "REC_Particle/table.txt", f"@tag0/{PX}"):
        assert_fromfile_fails(strict / f"{name}.hipo" / path)
    with pytest.raises(OSError, match="Input/output"):
        open(strict / f"{name}.hipo" / PX).close()
    (line,) = (line for line in strict.log.splitlines() if f"/{name}.hipo" in line)
    assert re.search(DAMAGES[name].line(damaged[1][name]), line)


@pytest.mark.parametrize("name", DAMAGES)
def test_salvage_drops_a_damaged_record_from_all_banks_and_lists_it(salvaged, damaged, name):
    written = damaged[1][name]
    assert_tree_matches(salvaged / f"{name}.hipo", Model.of(without(written.file, VICTIM)))
    info = salvaged.info(f"{name}.hipo")
    assert (info["events"], info["complete"]) == (150, False)
    assert dropped(info) == [(VICTIM, written.records[VICTIM].position, 50)]
    assert re.search(DAMAGES[name].cause, info["dropped"][0]["cause"])
    assert len(re.findall(DAMAGES[name].line(written), salvaged.log)) == 1


def test_selections_number_the_salvaged_events(salvaged, damaged):
    model = Model.of(without(damaged[1]["lz4"].file, VICTIM))
    assert_tree_matches(salvaged / "lz4.hipo/@90-120", model.range(90, 120))


@pytest.mark.parametrize("ruined", [(0,), (3,), (0, 2), (0, 1, 2, 3)], ids=str)
def test_salvage_copes_with_damage_anywhere(mount, tmp_path, ruined):
    written = write(tmp_path / "run.hipo", FILE)
    for record in ruined:
        written.ruin(record)
    mounted = mount(written, "salvage")
    assert dropped(mounted.info()) == [(i, written.records[i].position, 50) for i in ruined]
    assert_tree_matches(mounted.path, Model.of(without(FILE, *ruined)))


@pytest.mark.parametrize("name", ["lz4", "stream_checksum"])
def test_a_shared_cache_carries_neither_salvage_nor_its_lack_over(mount, tmp_path, name):
    written = DAMAGES[name].write(tmp_path / "run.hipo")
    for options in ([], ["salvage"], [], ["salvage"]):
        with mount(written, *options, cache_dir=tmp_path / "cache") as mounted:
            if options:
                assert_tree_matches(mounted.path, Model.of(without(written.file, VICTIM)))
                assert not mounted.info()["complete"]
            else:
                assert_fromfile_fails(mounted / PX)


def test_salvage_does_not_drop_a_record_that_the_store_fails_to_read(mount, shim, tmp_path):
    file = samples.large_file(4)
    written = write(tmp_path / "run.hipo", file)
    end, px = written.records[2].end, Model.of(file).column("REC::Particle", "px")
    # The second open races with the end of the read that failed the first.
    for _ in range(15):
        with mount(written, "salvage,nocache", shim=shim) as mounted:
            with shim.fail(written, start=end - 50000, end=end):
                assert_fromfile_fails(mounted / PX)
            assert_same((mounted / PX).read_bytes(), px)
            assert mounted.info()["complete"]


# Files that end early.


@pytest.mark.parametrize("options", ["nocache", "salvage"])
@pytest.mark.parametrize(
    "file",
    [UNCLOSED, replace(UNCLOSED, trailer=True), replace(UNCLOSED, records=[])],
    ids=["no trailer", "unnamed trailer", "no records"],
)
def test_an_unclosed_file_is_served_whole_but_not_called_complete(mount, tmp_path, file, options):
    mounted = mount(write(tmp_path / "run.hipo", file), options)
    assert_tree_matches(mounted.path, Model.of(file))
    assert (mounted.info()["complete"], mounted.info()["dropped"]) == (False, [])


# The file, the size that is left of it, and the records that are whole.
CUTS = {
    "in a payload": (FILE, lambda written: written.records[2].payload + 100, 2),
    "in a header": (FILE, lambda written: written.records[2].position + 20, 2),
    "between records": (FILE, lambda written: written.records[2].position, 2),
    "after the dictionary": (FILE, lambda written: written.dictionary.end, 0),
    "before the trailer": (FILE, lambda written: written.trailer.position, 4),
    "in the trailer": (FILE, lambda written: written.size - 1, 4),
    "unclosed, in a payload": (UNCLOSED, lambda written: written.size - 1, 3),
    "unclosed, in a header": (UNCLOSED, lambda written: written.records[1].position + 1, 1),
}


@pytest.mark.parametrize("name", CUTS)
def test_a_file_that_is_cut_short_needs_salvage_and_says_so(mount, tmp_path, name):
    file, size, whole = CUTS[name]
    written = write(tmp_path / "run.hipo", file)
    written.truncate(size(written))
    mounted = mount(tmp_path)
    for path in (PX, "MC_Lund/pid", "_events/tag", "_events/record_tag", "banks.txt"):
        assert_fromfile_fails(mounted / "run.hipo" / path)
    said = rf"run\.hipo: .*ends at byte {size(written)}\b.*-o salvage"
    assert len(re.findall(said, mounted.log)) == 1

    mounted = mount(written, "salvage")
    assert_tree_matches(mounted.path, Model.of(replace(file, records=file.records[:whole])))
    end = [written.dictionary, *written.records][whole].end
    assert (mounted.info()["complete"], dropped(mounted.info())) == (False, [(None, end, None)])


@pytest.mark.parametrize("big_endian", [False, True])
def test_files_joined_with_cat_are_not_taken_for_the_first(mount, tmp_path, big_endian):
    second = write(tmp_path / "second", replace(FILE, big_endian=big_endian))
    written = write(tmp_path / "run.hipo", replace(FILE, tail=second.path.read_bytes()))
    mounted = mount(written)
    assert_fromfile_fails(mounted / PX)
    assert "another HIPO file follows" in mounted.log
    salvaged = mount(written, "salvage")
    assert_tree_matches(salvaged.path, Model.of(FILE))
    assert not salvaged.info()["complete"]


def test_salvage_gives_another_source_id(mount, tmp_path):
    written = write(tmp_path / "run.hipo", FILE)
    written.ruin(1)
    for source, top in ((written, ""), (tmp_path, "@all")):
        plain, salvaged = (mount(source, *options).info(top) for options in ([], ["salvage"]))
        assert plain["events"] != salvaged["events"]
        assert plain["source_id"] != salvaged["source_id"]


def test_an_unclosed_file_ends_at_a_damaged_header(mount, tmp_path):
    written = write(tmp_path / "run.hipo", UNCLOSED)
    written.patch(written.records[2].position, bytes(56))
    assert_fromfile_fails(mount(written) / PX)
    assert_tree_matches(mount(written, "salvage").path, Model.of(without(FILE, 2, 3)))


# Trailers.


def trailer_cell(written, column_start, width, row):
    """Of an uncompressed trailer: after its index, event header and node header."""
    return written.trailer.payload + 28 + column_start * len(written.records) + width * row


TRAILER_FAULTS = {
    "gap": lambda written: flip(written, trailer_cell(written, 0, 8, 2), 4),
    "length": lambda written: flip(written, trailer_cell(written, 8, 4, 1), 4),
    "last length": lambda written: flip(written, trailer_cell(written, 8, 4, 3), 4),
    "row left out": lambda written: written.patch(trailer_cell(written, 0, 8, 3), bytes(8)),
    "payload": lambda written: written.patch(written.trailer.payload, b"\xff" * 20),
    "header": lambda written: written.patch(written.trailer.position, bytes(56)),
}


@pytest.mark.parametrize("name", TRAILER_FAULTS)
def test_a_trailer_that_does_not_tile_the_file_gives_way_to_the_headers(mount, tmp_path, name):
    written = write(tmp_path / "run.hipo", replace(FILE, trailer_compression=0))
    TRAILER_FAULTS[name](written)
    mounted = mount(written)
    assert_tree_matches(mounted.path, Model.of(FILE))
    (fault,) = mounted.info()["faults"]
    assert fault["cause"].startswith(f"trailer at byte {written.trailer.position}: ")
    assert mounted.log.count(fault["cause"]) == 1


@pytest.mark.parametrize(("column_start", "width"), [(12, 4), (16, 8)], ids=["events", "tag"])
def test_a_wrong_row_in_the_trailer_is_caught_when_its_record_is_read(
    mount, tmp_path, column_start, width
):
    written = write(tmp_path / "run.hipo", replace(FILE, trailer_compression=0))
    flip(written, trailer_cell(written, column_start, width, 1))
    for path in (PX, "REC_Particle/_offsets", "_events/tag"):
        mounted = mount(written)
        assert_fromfile_fails(mounted / path)
        assert re.search(r"record 1 at byte .* but the trailer says", mounted.log)


def test_a_header_that_takes_a_record_for_the_trailer_hides_no_events(mount, tmp_path):
    written = write(tmp_path / "run.hipo", FILE)
    written.patch(TRAILER_POSITION, struct.pack("<Q", written.records[2].position))
    assert_fromfile_fails(mount(written) / PX)


# Files that cannot be opened at all.


def write_hipo_3(path):
    return write(path, File(dictionary_events=[Event([Node(31111, 1, 6, b"{20,A}[1,x,INT]")])]))


def write_hipo_3_without_schemas(path):
    written = write(path, File(records=[Record([Event()])], trailer_compression=0))
    bare = struct.pack("<7I", 14, 0, 14, 0, 0, 6, 0)
    written.patch(written.trailer.position, bare)
    written.truncate(written.trailer.payload)


def write_bad_dictionary(path):
    written = write(path, FILE)
    written.patch(written.dictionary.payload, b"\xff" * 40)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (write_hipo_3, "HIPO 3"),
        (write_hipo_3_without_schemas, "HIPO 3"),
        (lambda path: path.write_bytes(b"HIPOV0.1" + bytes(200)), "2016"),
        (lambda path: path.write_bytes(b"HIPOV0.2"), "2016"),
        (lambda path: path.write_text("size=1500000000\n"), "on tape.* staged to /cache"),
        (lambda path: path.write_text(f"sourcePath=/{'a' * 99}\nsize=15\nmd5=0\n"), "on tape"),
        (lambda path: path.write_text(f"{'a' * 99}\nfontsize=15\n"), "lacks the magic number"),
        (write_bad_dictionary, "dictionary at byte 56: LZ4"),
        (lambda path: write(path, FILE).truncate(100), "cut short"),
    ],
)
def test_a_file_without_a_usable_dictionary_is_refused_for_what_it_is(mount, tmp_path, make, words):
    make(tmp_path / "old.hipo")
    with pytest.raises(MountError, match=rf"old\.hipo: .*{words}") as refusal:
        mount(tmp_path / "old.hipo", "salvage")
    assert refusal.value.status == 4
    mounted = mount(tmp_path)
    assert_fromfile_fails(mounted / "old.hipo/info.json")
    assert re.search(rf"old\.hipo: .*{words}", mounted.log)


# Seeded damage. Each test mounts one directory of many files.


def is_served(path):
    try:
        path.read_bytes()
    except OSError as error:
        assert error.errno == errno.EIO, path
        return False
    return True


@pytest.mark.parametrize("seed", range(2))
def test_a_cut_at_a_random_byte_gives_an_error_or_the_whole_records(mount, tmp_path, seed):
    pick, cases = random.Random(seed), {}
    for number in range(100 * seed, 100 * seed + 15):
        written = write(tmp_path / f"{number}.hipo", replace(samples.random_file(number), tail=b""))
        ends = [each.end for each in (written.dictionary, *written.records)]
        size = pick.choice([pick.randrange(ends[0], written.size)] * 3 + [pick.choice(ends)])
        written.truncate(size)
        left = replace(
            written.file, records=written.file.records[: sum(e <= size for e in ends[1:])]
        )
        cases[written.path.name] = Model.of(left), size in ends and not left.closed

    strict, salvaged = mount(tmp_path), mount(tmp_path, "salvage")
    for name, (model, looks_whole) in cases.items():
        assert is_served(strict / name / "_events/tag") == looks_whole, name
        assert not salvaged.info(name)["complete"], name
        assert_tree_matches(salvaged / name, model)


def harm_at_random(pick, written, start, end):
    position = pick.randrange(start, end)
    if pick.random() < 0.5:
        flip(written, position, 1 << pick.randrange(8))
    else:
        length = min(pick.choice([1, 4, 30]), end - position)
        written.patch(position, pick.choice([pick.randbytes(length), bytes(length)]))


def write_guarded(pick, path, seed):
    """A random file with random damage in parts that a checksum or a second copy guards."""
    kinds = pick.choice([[3], [14, 7, 10, 12, 8], [11]])
    file = samples.random_file(seed, compressions=kinds)
    for record in file.records:
        record.version, record.checksums = 3, True
    written = write(
        path, replace(file, closed=True, dictionary_compression=3, trailer_compression=3)
    )
    parts = [(0, written.dictionary.end), (written.trailer.position, written.trailer.end)]
    for record in written.records:
        parts.append((record.position, record.directory if record.directory_length else record.end))
        parts.append((record.directory + record.directory_length, record.end))
    harm_at_random(pick, written, *pick.choice([part for part in parts if part[0] < part[1]]))
    return written


@pytest.mark.parametrize("seed", range(2))
def test_random_damage_under_a_checksum_gives_right_values_or_an_error(mount, tmp_path, seed):
    pick = random.Random(seed)
    files = [write_guarded(pick, tmp_path / f"{n}.hipo", 100 * seed + n) for n in range(25)]
    strict, salvaged = mount(tmp_path), mount(tmp_path, "salvage")
    losses = 0
    for written in files:
        top = written.path.name
        for name, values in Model.of(written.file).all_columns():
            if is_served(strict / top / name):
                assert_same((strict / top / name).read_bytes(), values, f"{top}/{name}")
        if is_served(salvaged / top / "info.json"):
            lost = set()
            for record, position, _ in dropped(salvaged.info(top)):
                later = [i for i, each in enumerate(written.records) if each.position >= position]
                lost.update(later if record is None else [record])
            assert_tree_matches(salvaged / top, Model.of(without(written.file, *lost)))
            losses += bool(lost)
    assert losses > 5


@pytest.mark.parametrize("options", ["memory=16M", "memory=16M,salvage"])
def test_random_damage_anywhere_gives_columns_that_agree_or_an_error(mount, tmp_path, options):
    """Without a checksum a value may change unseen, but no bank may lose its shape."""
    pick = random.Random(options)
    for number in range(40):
        written = write(tmp_path / f"{number}.hipo", samples.random_file(number))
        for _ in range(pick.randint(1, 3)):
            harm_at_random(pick, written, 0, written.size)

    served = 0
    for top in mount(tmp_path, options).path.iterdir():
        with contextlib.suppress(OSError):
            (top / "@nodes/997_5/c0").read_bytes()
        if not is_served(top / "banks.txt"):
            continue
        events = len(np.load(top / "_events/tag.npy"))
        columns = [path for path in top.glob("BANK_*/*") if path.name == "v0.npy"]
        for column in filter(is_served, columns):
            offsets = np.load(column.with_name("_offsets.npy"))
            assert (len(offsets), offsets[-1]) == (events + 1, len(np.load(column))), column
            assert (np.diff(offsets) >= 0).all(), column
            served += 1
    assert served > 20


def test_under_salvage_an_origin_is_the_number_that_a_path_takes(mount, tmp_path):
    DAMAGES["lz4"].write(tmp_path / "run.hipo")
    mounted = mount(tmp_path / "run.hipo", "salvage")
    last_part = sorted((mounted / "@parts,1").iterdir())[-1]
    entry = int((last_part / "_origin/entry.txt").read_text().split()[-1])
    assert entry == mounted.info()["events"] - 1
    lines = [each / "RUN_config/event.txt" for each in (last_part, mounted / f"@{entry}")]
    assert lines[0].read_text().split()[-1] == lines[1].read_text().strip()
