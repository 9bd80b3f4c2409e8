"""@join and @joined give each particle what a plain Python join does, wherever a column works."""

import errno
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow.parquet
import pytest
import uproot

from support import example
from support.content import Event, File, Record, Schema
from support.joining import USUAL, Join, joined
from support.model import Model, assert_same
from support.selecting import Selected
from support.writer import write

PARTICLE = Schema.of("REC::Particle", 300, 31, "pid/I,px/F,py/F,pz/F")
CALORIMETER = Schema.of("REC::Calorimeter", 300, 32, "pindex/S,detector/B,layer/B,energy/F")
EVENT = Schema.of("REC::Event", 300, 30, "helicity/B")
DETECTORS = [
    CALORIMETER,
    Schema.of("REC::Scintillator", 300, 35, "detector/B,layer/B,pindex/S,time/D"),
    Schema.of("REC::Cherenkov", 300, 33, "pindex/B,detector/S,nphe/F"),
    Schema.of("REC::ForwardTagger", 300, 34, "pindex/I,detector/B,size/S"),
    Schema.of("REC::Track", 300, 36, "pindex/L,sector/B,cov/F#3"),
    Schema.of("REC::Traj", 300, 40, "pindex/S,detector/B,layer/B,x/F"),
    Schema.of("MC::RecMatch", 40, 6, "pindex/S,mcindex/S"),
    EVENT,
    Schema.of("RUN::config", 10000, 11, "run/I,timestamp/L"),
]
# The detectors and layers of each bank, with some that no join takes.
PLACES = {
    "REC::Calorimeter": [(7, 1), (7, 4), (7, 7), (8, 1)],
    "REC::Scintillator": [(d, layer) for d in (12, 4, 3) for layer in (1, 2, 3)],
    "REC::Cherenkov": [(15, 0), (16, 0), (17, 0)],
    "REC::ForwardTagger": [(10, 0), (11, 0)],
    "REC::Traj": [(6, 6), (6, 18), (6, 36), (8, 6), (-6, 6)],
}


def random_bank(pick, schema, particles):
    rows = particles if schema.name == PARTICLE.name else pick.choice([0, 1, 2, 5, 20])
    places = pick.choices(PLACES.get(schema.name, [(0, 0)]), k=rows)
    values = {
        c.name: [pick.randint(-400, 400) / 4 for _ in range(rows * (c.length or 1))]
        for c in schema.columns
    }
    values |= {
        "pindex": [pick.randint(-1, particles + 1) for _ in range(rows)],
        "detector": [place[0] for place in places],
        "layer": [place[1] for place in places],
    }
    return schema.bank(
        **{
            c.name: np.array(values[c.name]).astype(c.dtype).reshape(c.shape(rows))
            for c in schema.columns
        }
    )


def random_file(pick, schemas):
    records = []
    for _ in range(4):
        some = [schema for schema in schemas if pick.random() < 0.85]
        counts = pick.choices([0, 1, 2, 6], k=pick.choice([1, 3, 12]))
        events = [Event([random_bank(pick, schema, n) for schema in some]) for n in counts]
        records.append(Record(events, compression=pick.choice([0, 1, 9, 10])))
    return File(schemas, records)


def random_term(pick, model, bank):
    (schema,) = (each for each in model.schemas if each.name == bank)
    name = pick.choice([c.name for c in schema.columns if not c.length] + ["_row"])
    value = pick.choice([each for each in model.column(bank, name).tolist() if each] or [0])
    return f"{name}.{pick.choice(['eq', 'ne', 'le', 'ge', 'ge'])}.{value!r}"


def random_path(pick, files):
    """A path of joins and selections in a chain of these files, and its model."""
    names, steps = [], []
    for n, kind in enumerate(pick.sample(["usual", "join", "join", "where", "where", "range"], 4)):
        model = Model.of(*files)
        if kind == "usual":
            names.append("@joined")
            files = joined(files, USUAL)
        elif kind == "join":
            bank = pick.choice(model.schemas).name
            terms = [random_term(pick, model, bank) for _ in range(pick.randint(0, 2))]
            names.append(str(join := Join(f"j{n}", bank, terms)))
            files = joined(files, [join])
        elif kind == "where":
            terms = [random_term(pick, model, PARTICLE.name) for _ in range(pick.randint(1, 2))]
            names.append(",".join(["@where,REC_Particle", *terms]))
            steps.append(lambda chosen, terms=terms: chosen.where(PARTICLE.name, terms))
        else:
            names.append("@1-40")
            steps.append(lambda chosen: chosen.range(1, 40))
    chosen = Selected.of(*files)
    for step in steps:
        chosen = step(chosen)
    return "/".join(names), chosen.model


def particle_columns(model):
    return [c.name for s in model.schemas if s.name == PARTICLE.name for c in s.columns]


@pytest.mark.parametrize(
    ("seed", "options"),
    list(enumerate(["memory=64M", "nocache,keep=*", "memory=8M,threads=3"] * 2)),
)
def test_random_joins_give_the_model_also_after_a_remount(mount, tmp_path, seed, options):
    pick = random.Random(seed)
    schemas = [PARTICLE, *DETECTORS]
    # The second file lacks banks, has the rest under other ids, and their columns in another order.
    other = [replace(s, item=s.item + 64, columns=s.columns[::-1]) for s in pick.sample(schemas, 6)]
    files = [random_file(pick, each) for each in (schemas, other, schemas)]
    for n, file in enumerate(files):
        write(tmp_path / f"runs/{n}.hipo", file)
    paths = [("@joined", Model.of(*joined(files, USUAL)))]
    paths += [random_path(pick, files) for _ in range(5)]
    assert sum(model.rows(PARTICLE.name) > 0 for _, model in paths) >= 3

    for _ in range(2):
        with mount(tmp_path / "runs", options, cache_dir=tmp_path / "cache") as mounted:
            for path, model in pick.sample(paths, len(paths)):
                names = particle_columns(model)
                bank = mounted / "@all" / path / "REC_Particle"
                listed = json.loads((bank / "schema.json").read_text())["columns"]
                assert [column["name"] for column in listed] == names
                for name in names if path == "@joined" else pick.sample(names[-40:], 4):
                    narrow = bank.parent / f"@only,REC_Particle.{name}/REC_Particle"
                    got = (pick.choice([bank, narrow]) / name).read_bytes()
                    assert_same(got, model.column(PARTICLE.name, name), f"{path}: {name}")


def hits(*rows):
    """From pindex, layer and energy."""
    pindex, layer, energy = zip(*rows, strict=True)
    return CALORIMETER.bank(pindex, [7] * len(rows), layer, energy)


CASES = {
    "a bad pindex": ([PARTICLE.bank([11, 22]), hits((-1, 1, 1), (2, 1, 2), (1, 1, 3))], [-1, 2]),
    "no particles": ([hits((0, 1, 4)), EVENT.bank([1])], []),
    "no calorimeter": ([PARTICLE.bank([11]), EVENT.bank([-1, 1])], [-1]),
    "two matching rows": ([PARTICLE.bank([11]), hits((0, 4, 5), (0, 1, 6), (0, 1, 7))], [1]),
}


@pytest.fixture(scope="module")
def cases(module_mount, tmp_path_factory):
    events = [Event(nodes) for nodes, _ in CASES.values()]
    runs = tmp_path_factory.mktemp("cases")
    write(runs / "0.hipo", File([PARTICLE, CALORIMETER, EVENT], [Record(events)]))
    write(runs / "1.hipo", File([PARTICLE], [Record([Event([PARTICLE.bank([11, 11])])])]))
    return module_mount(runs)


def load(directory, name):
    return np.load(directory / f"REC_Particle/{name}.npy").tolist()


@pytest.mark.parametrize(("event", "case"), list(enumerate(CASES)))
def test_each_particle_gets_its_first_row_or_none(cases, event, case):
    assert load(cases / f"0.hipo/@joined/@{event}", "pcal_row") == CASES[case][1]


def test_a_file_of_a_chain_without_the_bank_has_no_matches(cases):
    chain = cases / "@all/@joined"
    assert load(chain, "pcal_energy") == [0, 3, 0, 6, 0, 0]
    assert load(chain, "pcal_row") == [-1, 2, -1, 1, -1, -1]
    assert load(chain, "event_helicity") == [0, 0, -1, 0, 0, 0]
    assert load(chain / "@where,REC_Particle,pcal_row.lt.0,_count.eq.2", "pid") == [11, 11]
    assert not (cases / "1.hipo/@joined/REC_Particle/pcal_energy").exists()


def test_schema_json_says_where_a_column_comes_from(cases):
    schema = json.loads((cases / "0.hipo/@joined/REC_Particle/schema.json").read_text())
    sources = {column["name"]: column.get("joined") for column in schema["columns"]}
    assert sources["px"] is None
    assert sources["ecin_energy"] == {
        "bank": "REC::Calorimeter",
        "columns": ["energy"],
        "by": "pindex",
        "conditions": ["detector.eq.7", "layer.eq.4"],
        "unmatched": 0,
    }
    assert (sources["event_row"]["by"], sources["event_row"]["unmatched"]) == (None, -1)
    assert (sources["phi"]["columns"], sources["phi"]["unmatched"]) == (["px", "py"], None)


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("@join", "give a name and a bank"),
        ("@join,,REC_Event", "give a name and a bank"),
        ("@join,a,REC_Calorimeters", "the nearest is REC_Calorimeter"),
        ("@join,a,REC_Calorimeter,lair.eq.1", "the nearest is layer"),
        ("@join,a,REC_Calorimeter,layer.is.1", 'no operator "is"'),
        ("@join,a,REC_Calorimeter,layer", "is not a condition"),
        ("@join,a,REC_Calorimeter,_count.eq.1", "cannot test _count"),
        ("@join,a,_events", "cannot be joined"),
        ("@only,REC_Event/@join,a,REC_Event", "no REC::Particle"),
        ("@only,REC_Particle,REC_Calorimeter.energy/@join,a,REC_Calorimeter", "pindex is left out"),
        ("@joined/" + "/".join(f"@join,{n},REC_Particle" for n in range(9)), "more columns than"),
    ],
)
def test_a_wrong_join_is_absent_and_errors_txt_says_why(cases, name, why):
    with pytest.raises(FileNotFoundError):
        (cases / "0.hipo" / name).stat()
    assert why in (cases / ".errors.txt").read_text().splitlines()[-1]


def test_a_join_whose_key_column_is_missing_is_left_out(cases):
    for kept in ("detector.layer.energy", "pindex.layer.energy"):
        bank = (
            cases / f"0.hipo/@only,REC_Particle.px.py,REC_Calorimeter.{kept}/@joined/REC_Particle"
        )
        assert {path.stem for path in bank.glob("[!_]*.npy")} == {"px", "py", "phi"}


def test_each_family_gets_its_own_rows_and_taken_names_gain_an_underscore(mount, tmp_path):
    def particles(name, item):
        return Schema.of(name, 1, item, "px/F,py/F,pz/D,p/I").bank([3], [0], [4], [item])

    banks = [particles(f"{name}::Particle", n) for n, name in enumerate(["REC", "RECAI", "MC"])]
    banks += [
        Schema.of(name, 2, n, f"pindex/{kind},row/S").bank([0], [10 + n])
        for n, (name, kind) in enumerate(
            [("RECAI::Track", "S"), ("MC::RecMatch", "S"), ("BAND::hits", "S"), ("REC::Track", "F")]
        )
    ]
    banks += [
        Schema.of(f"RICH::{name}", 3, n, "pindex/S,row/S").bank([0], [20 + n])
        for n, name in enumerate(["Particle", "Photon"])
    ]
    file = File([bank.schema for bank in banks], [Record([Event(banks)])])
    mounted = mount(write(tmp_path / "run.hipo", file))

    def added(path):
        found = (mounted / path).glob("*_Particle/*.npy")
        return {
            f"{each.parent.name}/{each.stem}": np.load(each).item()
            for each in found
            if each.stem.endswith(("_p", "_row")) and each.stem != "_row"
        }

    assert added("@joined") == {
        **{f"{name}_Particle/_p": 5 for name in ("REC", "RECAI", "MC")},
        "RECAI_Particle/track_row": 10,
        "RECAI_Particle/_track_row": 0,
        "REC_Particle/match_row": 11,
        "REC_Particle/_match_row": 0,
    }
    assert added("@join,a,RECAI_Track")["RECAI_Particle/a_row"] == 10
    assert added("@join,a,MC_RecMatch")["REC_Particle/a_row"] == 11
    assert added("@join,a,BAND_hits")["REC_Particle/a_row"] == 12
    assert added("@join,a,RICH_Particle")["REC_Particle/a_row"] == 20
    assert added("@join,a,RICH_Photon")["REC_Particle/a_row"] == 21
    assert not (mounted / "@join,a,REC_Track").exists()
    assert not (mounted / "@only,REC_Particle,RECAI_Track/@join,a,RECAI_Track").exists()
    assert not (mounted / "@only,RICH_Particle.row,RICH_Photon/@join,a,RICH_Photon").exists()


def test_a_bank_in_doubt_fails_its_joined_columns(mount, tmp_path):
    twin = Schema.of("Twin", CALORIMETER.group, CALORIMETER.item, "a/I")
    event = Event([PARTICLE.bank([11], [1]), hits((0, 1, 2))])
    file = File([PARTICLE, CALORIMETER, twin], [Record([event])])
    directory = mount(write(tmp_path / "run.hipo", file)) / "@joined"
    assert load(directory, "p") == [1]
    for path in ("REC_Particle/pcal_energy", "@where,REC_Particle,pcal_row.ge.0/REC_Particle/pid"):
        with pytest.raises(OSError, match="Input/output") as failure:
            (directory / path).read_bytes()
        assert failure.value.errno == errno.EIO


def test_the_angles_are_those_of_atan2_also_for_odd_momenta(mount, tmp_path):
    odd = [0.0, -0.0, 1e-45, -1e-30, 1, -1, 3e38, np.inf, -np.inf, np.nan]
    grid = np.array(np.meshgrid(odd, odd, odd)).reshape(3, -1)
    usual = np.random.default_rng(0).normal(size=(3, 30000)) ** 3
    bank = PARTICLE.bank(**dict(zip(("px", "py", "pz"), np.hstack([grid, usual]), strict=True)))
    file = File([PARTICLE], [Record([Event([bank])])])
    model = Model.of(*joined([file], [None]))
    directory = mount(write(tmp_path / "run.hipo", file)) / "@joined/REC_Particle"
    for name in ("p", "theta", "phi"):
        got, expected = np.load(directory / f"{name}.npy"), model.column(PARTICLE.name, name)
        assert np.array_equal(np.isnan(got), np.isnan(expected))
        assert_same(got[~np.isnan(got)], expected[~np.isnan(got)], name)


NAMES = ["pid", "p", "pcal_energy", "htcc_nphe", "dc1_x", "track_sector", "event_helicity"]
ONLY = "@joined/@only," + ".".join(["REC_Particle", *NAMES])


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """The path of a file of 12 physics records, and its model under @joined."""
    file = example.example_file(600, events_per_record=50)
    path = write(tmp_path_factory.mktemp("toy") / "run.hipo", file).path
    return path, Selected.of(*joined([file], USUAL))


@pytest.fixture(scope="module")
def toy_mount(module_mount, toy):
    return module_mount(toy[0])


def assert_columns(get, model, names=NAMES):
    for name in names:
        assert_same(np.asarray(get(name)), model.column(PARTICLE.name, name), name)


def test_events_hipo_gains_nothing(toy_mount):
    for path, same in [("@joined", ""), (ONLY, "@only,REC_Particle.pid")]:
        expected = (toy_mount / same / "events.hipo").read_bytes()
        assert_same((toy_mount / path / "events.hipo").read_bytes(), expected, path)


@pytest.mark.once
@pytest.mark.parametrize("path", ["@joined", ONLY])
def test_joined_columns_are_in_every_view(toy, toy_mount, path):
    directory, model = toy_mount / path / "@20-220", toy[1].range(20, 220).model
    bank = directory / "REC_Particle"
    dtypes = {name: model.column(PARTICLE.name, name).dtype for name in NAMES}
    assert_columns(lambda name: np.loadtxt(bank / f"{name}.txt", dtypes[name]), model)
    table = np.genfromtxt(bank / "table.txt", names=True)
    assert_columns(lambda name: table[name].astype(dtypes[name]), model)
    assert_columns(pyarrow.parquet.read_table(bank / "table.parquet").column, model)
    events = pyarrow.parquet.read_table(directory / "events.parquet")
    assert_columns(events["REC_Particle"].combine_chunks().flatten().field, model)
    with uproot.open({directory / "events.root": "events"}) as tree:
        for name in NAMES:
            got = np.concatenate(tree[f"REC_Particle_{name}"].array(library="np"))
            assert np.array_equal(got, model.column(PARTICLE.name, name)), name
    assert "pcal_energy" in (directory / "@3/dump.txt").read_text()


@pytest.mark.threads
def test_any_piece_of_a_joined_column_is_right_from_many_threads(mount, toy):
    bank = mount(toy[0], "memory=8M", "nocache") / "@joined/REC_Particle"

    names = [*NAMES, "dc3_row", "config_timestamp"]
    columns = [toy[1].model.column(PARTICLE.name, name).tobytes() for name in names]

    def check(name, expected):
        pick = random.Random(name)
        with (bank / name).open("rb", buffering=0) as file:
            for _ in range(20):
                at, size = file.seek(pick.randrange(len(expected))), pick.randint(1, 900)
                assert file.read(size) == expected[at : at + size]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, names, columns))
