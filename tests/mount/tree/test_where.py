"""@where, @skim, @605 and _origin select what the model does, alone and within each other."""

import errno
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow.parquet
import pytest
import uproot

from support import samples
from support.content import Composite, Event, File, Record, Schema
from support.model import assert_same
from support.selecting import Selected
from support.writer import write

OPERATORS = ["eq", "ne", "ne", "lt", "le", "gt", "ge", "in", "has"]


def random_term(pick, model, bank, columns):
    column = pick.choice([*columns, *columns, "_row", "_count"])
    values = np.arange(4) if column == "_count" else model.column(bank, column)
    numbers = [repr(each) for each in values[np.isfinite(values)].tolist()] or ["0"]
    numbers = [each.replace("e+", "e") for each in numbers]
    operator = pick.choice(OPERATORS[: -1 if values.dtype.kind == "f" else None])
    if operator == "has":
        return f"{column}.has.{pick.randrange(8)}"
    return f"{column}.{operator}." + "+".join(pick.choices(numbers, k=1 + 2 * (operator == "in")))


def random_step(pick, chosen, picks):
    """The name of a further selection, and its model."""
    model, kind = (
        chosen.model,
        pick.choice(["where"] * 4 + ["skim", "pick", "range", "tag", "only"]),
    )
    if kind == "pick":
        numbers = [n for n in range(model.events) if pick.random() < 0.7]
        name = f"{pick.getrandbits(64)}.txt"
        np.savetxt(picks / name, pick.sample(numbers * 2, 2 * len(numbers)))
        return f"@pick,{name}", chosen.pick(numbers)
    if kind == "range":
        first = pick.randint(0, model.events // 3)
        end = pick.randint(max(first, model.events // 2), model.events + 2)
        return f"@{first}-{end}", chosen.range(first, end)
    if kind == "tag":
        return "@tag0", chosen.tagged(0)
    schema = pick.choice(model.schemas)
    word = schema.name.replace("::", "_")
    if kind == "only":
        return f"@only,{word}", replace(chosen, model=model.only({schema.name: None}))
    bank, columns = schema.name, [c.name for c in schema.columns if c.length is None]
    if pick.random() < 0.25:
        bank, word, columns = "_events", "_events", ["tag", "tag", "record_tag", "file"]
    terms = [random_term(pick, model, bank, columns) for _ in range(pick.choice([0, 1, 1, 2]))]
    return ",".join([f"@{kind}", word, *terms]), chosen.where(bank, terms, kind == "skim")


def random_nest(pick, path, chosen, picks):
    """Each level of it. Steps that leave no event are mostly drawn again."""
    levels = []
    for _ in range(pick.randint(1, 4)):
        name, narrower = random_step(pick, chosen, picks)
        if narrower.model.events < 2:
            name, narrower = random_step(pick, chosen, picks)
        path, chosen = f"{path}/{name}", narrower
        levels.append((path, chosen))
    return levels


def assert_totals(directory, model):
    lines = [line.split() for line in (directory / "banks.txt").read_text().splitlines()]
    counts = [model.counts(schema.name) for schema in model.schemas]
    assert [(int(line[1]), int(line[2])) for line in lines] == [
        (each.sum(), np.count_nonzero(each)) for each in counts
    ], directory


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(["memory=64M", "nocache,keep=*", "threads=5,memory=4M", "salvage,threads=1"] * 3)
    ),
)
def test_random_nests_give_the_model_also_after_a_remount(mount, tmp_path, seed, options):
    pick = random.Random(seed)
    schemas = samples.random_schemas(seed + 40)[:3]
    # The files of the chain have their banks under other ids, and their columns in another order.
    other = [replace(s, item=s.item ^ 1, columns=s.columns[::-1]) for s in schemas[::-1][:2]]
    files = [samples.random_file(10 * seed + n, [schemas, other][n % 2]) for n in range(4)]
    for n, file in enumerate(files):
        write(tmp_path / f"{n}.hipo", file)
    (tmp_path / "4.hipo").symlink_to("0.hipo")
    tops = [(f"{n}.hipo", Selected.of(file)) for n, file in enumerate(files)]
    tops += [("@all", Selected.of(*files, files[0]))] * 4
    nests = [random_nest(pick, *top, tmp_path) for top in tops * 2]
    assert sum(levels[-1][1].model.events > 0 for levels in nests) > len(nests) // 2

    for _ in range(2):
        mounted = mount(tmp_path, options, f"picks={tmp_path}", cache_dir=tmp_path / "cache")
        for levels in pick.sample(nests, len(nests)):
            # Whether a wider selection has been read decides where the rows come from.
            for path, chosen in [*pick.sample(levels, pick.randint(0, 1)), levels[-1]]:
                chosen.assert_matches(mounted / path)
            assert_totals(mounted / path, chosen.model)
            assert mounted.info(path)["events"] == chosen.model.events
        mounted.unmount()


def test_cuts_from_many_threads_are_right_while_memory_is_short(mount, tmp_path):
    file = samples.large_file(12, record_kb=200)
    for record, compression in zip(file.records, [1, 0, 9, 10, 8, 1, 6], strict=True):
        record.compression = compression
    mounted = mount(write(tmp_path / "run.hipo", file), "memory=4M", "threads=3")
    wide = Selected.of(file).where("REC::Particle", ["px.gt.1.5"])

    limits = [0, 2.5, 3, 2.5]

    def check(limit, chosen):
        directory = mounted / f"@where,REC_Particle,px.gt.1.5/@where,REC_Traj,x.gt.{limit}"
        for bank, column in (("REC::Traj", "y"), ("REC::Particle", "px"), ("REC::Traj", "_entry")):
            assert_same((directory / bank / column).read_bytes(), chosen.model.column(bank, column))
        assert_same((directory / "_origin/entry").read_bytes(), chosen.origins)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, limits, [wide.where("REC::Traj", [f"x.gt.{n}"]) for n in limits]))


NUMBERS = Schema.of("N", 1, 1, "big/L,small/B,single/F,double/D,cov/F#2,_count/I,a.b/I")
ROWS = [
    (2**53, -128, 0.1, 0.1),
    (2**53 + 1, -1, np.nan, np.nan),
    (2**63 - 1, 0, np.inf, -np.inf),
    (-(2**63), 127, -0.0, 100.0),
]


@pytest.fixture(scope="module")
def numbers(module_mount, tmp_path_factory):
    events = [Event([NUMBERS.bank(*([value] for value in row))], tag=4) for row in ROWS]
    events.append(Event([Composite(5, 1, "i", [(7,), (8,)])], tag=2**31))
    path = tmp_path_factory.mktemp("numbers") / "run.hipo"
    return module_mount(write(path, File([NUMBERS], [Record(events)])))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("@where,N", [0, 1, 2, 3]),
        ("@where,N,big.eq.9007199254740993", [1]),
        ("@where,N,big.gt.9007199254740992.5", [1, 2]),
        ("@where,N,big.ge.9223372036854775807", [2]),
        ("@where,N,big.gt.9223372036854775807", []),
        ("@where,N,big.le.-9223372036854775808", [3]),
        ("@where,N,big.lt.1e999,big.gt.-1e30", [0, 1, 2, 3]),
        ("@where,N,big.has.63", [3]),
        ("@where,N,small.eq.255", []),
        ("@where,N,small.eq.-0.5", []),
        ("@where,N,small.ne.0.5", [0, 1, 2, 3]),
        ("@where,N,small.lt.-0.5", [0, 1]),
        ("@where,N,small.in.1.27e+2+-1", [1, 3]),
        ("@where,N,single.eq.0.1", [0]),
        ("@where,N,single.gt..1", [2]),
        ("@where,N,single.ne.0", [0, 1, 2]),
        ("@where,N,double.le.0.1", [0, 2]),
        ("@where,N,__count.eq.0", [4]),
        ("@where,N,_count.eq.0,a%2Eb.eq.0", [0, 1, 2, 3]),
        ("@where,_events,tag.has.2", [0, 1, 2, 3]),
        ("@where,_events,tag.gt.2147483647", [4]),
        ("@3", [3]),
        ("@5-6", []),
        ("@where,N,small.ge.0/@1", [3]),
    ],
)
def test_numbers_compare_exactly(numbers, name, expected):
    assert np.load(numbers / name / "_origin/entry.npy").tolist() == expected


@pytest.mark.parametrize("kind", ["@where", "@skim"])
@pytest.mark.parametrize("only", ["@only,REC_Traj", "@only,REC_Particle.py,REC_Traj/@filled/@tag0"])
def test_a_condition_may_test_what_only_has_left_out(mount, tmp_path, only, kind):
    file = samples.ordinary_file()
    mounted = mount(write(tmp_path / "run.hipo", file), "nocache")
    narrow = mounted / only / f"{kind},REC_Particle,px.gt.0"
    model = Selected.of(file).where("REC::Particle", ["px.gt.0"], kind == "@skim").model
    assert 0 < model.events < 200
    assert_same((narrow / "REC_Traj/x").read_bytes(), model.column("REC::Traj", "x"))
    assert not (narrow / "REC_Particle/px").exists()


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("@where", "say which events"),
        ("@skim,", "say which events"),
        ("@where,M", 'no bank "M"'),
        ("@where,N,", "is not a condition"),
        ("@where,N,big.eq", "is not a condition"),
        ("@where,N,bug.eq.1", "the nearest is big"),
        ("@where,N,big.is.1", 'no operator "is"'),
        ("@where,N,big.eq.", "is not a number"),
        ("@where,N,big.eq.0x10", "is not a number"),
        ("@where,N,big.eq.1+2", "is not a number"),
        ("@where,N,big.in.1+", "is not a number"),
        ("@where,N,single.ne.nan", "is not a number"),
        ("@where,N,single.has.1", "column of integers"),
        ("@where,N,small.has.8", "from 0 to 7"),
        ("@where,N,cov.gt.0", "is an array"),
        ("@where,N,_entry.lt.3", "cannot test _entry"),
        ("@only,N.big/@where,N,smell.eq.0", "the nearest is small"),
        ("@pick,good.txt", "picks="),
        ("/".join(["@where,N"] * 17), "16 of @where"),
    ],
)
def test_a_malformed_name_is_absent_and_the_log_says_why(numbers, name, why):
    with pytest.raises(FileNotFoundError):
        (numbers / name).stat()
    assert any(f"{name}: " in line and why in line for line in numbers.log.splitlines())


def test_composites_are_selected_too(numbers):
    assert np.fromfile(numbers / "@where,N,__count.eq.0/@nodes/5_1/c0", "<i4").tolist() == [7, 8]
    assert not list((numbers / "@where,N/@nodes").iterdir())


def test_origin_has_all_forms_and_is_not_listed(numbers):
    directory = numbers / "@where,N,small.ge.0"
    assert "_origin" not in [path.name for path in directory.iterdir()]
    assert (directory / "_origin/entry.txt").read_text().split() == ["2", "3"]
    assert (directory / "_origin/table.txt").read_text().split()[-3:] == ["1", "0", "3"]


def test_a_damaged_record_fails_a_cut_unless_it_is_salvaged(mount, tmp_path):
    file = samples.ordinary_file()
    path = tmp_path / "run.hipo"
    write(path, file)
    data = bytearray(path.read_bytes())
    data[len(data) * 6 // 10 :] = b""
    path.write_bytes(data)
    name = "@where,REC_Particle,px.gt.1"
    with pytest.raises(OSError, match="Input/output") as failure:
        (mount(path) / name / "_origin/entry").read_bytes()
    assert failure.value.errno == errno.EIO
    sound = Selected.of(file).range(0, 100)
    sound.where("REC::Particle", ["px.gt.1"]).assert_matches(mount(path, "salvage") / name)


@pytest.mark.once
def test_the_events_files_hold_the_selected_events(mount, tmp_path):
    files = [samples.ordinary_file(n, compression=kind) for n, kind in enumerate((1, 6, 7))]
    (tmp_path / "runs").mkdir()
    for n, file in enumerate(files):
        write(tmp_path / f"runs/{n}.hipo", file)
    chosen = Selected.of(*files).range(7, 590).where("REC::Particle", ["px.gt.1"]).range(3, 200)
    directory = mount(tmp_path / "runs") / "@all/@7-590/@where,REC_Particle,px.gt.1/@3-200"
    x, counts = chosen.model.column("REC::Traj", "x"), chosen.model.counts("REC::Traj")

    with uproot.open(directory / "events.root") as root:
        branch = root["events"]["REC_Traj_x"].array(library="np")
    assert [len(each) for each in branch] == counts.tolist()
    assert_same(np.concatenate(branch), x)
    lists = pyarrow.parquet.read_table(directory / "events.parquet")["REC_Traj"].combine_chunks()
    assert lists.value_lengths().to_pylist() == counts.tolist()
    assert_same(lists.flatten().field("x").to_numpy(), x)
    rows = pyarrow.parquet.read_table(directory / "REC_Traj/table.parquet")
    assert_same(rows["_entry"].to_numpy(), chosen.model.column("REC::Traj", "_entry"))
    assert_same(np.loadtxt(directory / "REC_Traj/x.txt", "<f4"), x)
    (tmp_path / "copy.hipo").write_bytes((directory / "events.hipo").read_bytes())
    assert_same((mount(tmp_path / "copy.hipo") / "REC_Traj/x").read_bytes(), x)
