"""ROOT itself reads both ROOT files, without a warning, and gets the values that were written."""

import shutil
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot

from support import samples
from support.model import Model, assert_same
from support.root import expected_branches, run_beside_root, run_macro
from support.writer import Event, File, Record, Schema, write

pytestmark = pytest.mark.once

C_TYPES = {"<i2": "Short_t", "<i4": "Int_t", "<u4": "UInt_t", "<i8": "Long64_t"}
C_TYPES |= {"<f4": "Float_t", "<f8": "Double_t"}

# The first has several clusters, of which one has no row of any bank.
FIRST = samples.ordinary_file(1, records=3, events=150, rows=90)
FIRST = replace(FIRST, records=[*FIRST.records, Record([Event()] * 5, tag=1)])
SECOND = samples.ordinary_file(2, compression=10)
MODEL = Model.of(FIRST, SECOND)

HELPERS = """
template <typename T> void save(const std::string &name, const T *values, size_t count) {
    std::ofstream(name).write((const char *)values, count * sizeof(T));
}
template <typename T> void save_scalar(TTree *tree, const char *name) {
    TTreeReader reader(tree);
    TTreeReaderValue<T> value(reader, name);
    std::vector<T> all;
    while (reader.Next())
        all.push_back(*value);
    save(name, all.data(), all.size());
}
template <typename T> void save_array(TTree *tree, const char *name) {
    TTreeReader reader(tree);
    TTreeReaderArray<T> values(reader, name);
    std::vector<T> all;
    while (reader.Next())
        all.insert(all.end(), values.begin(), values.end());
    save(name, all.data(), all.size());
}
TTree *open_tree(const char *path) { return TFile::Open(path)->Get<TTree>("events"); }
"""


@pytest.fixture(scope="module")
def mounted(module_mount, tmp_path_factory):
    source = tmp_path_factory.mktemp("runs")
    write(source / "run_1.hipo", FIRST)
    write(source / "run_2.hipo", SECOND)
    return module_mount(source)


@pytest.fixture(params=["events.root", "stream.root"])
def leaf(request):
    return request.param


@pytest.fixture
def run(cern_root, mounted, tmp_path):
    """Runs statements in tmp_path, where mnt leads to the mount. Returns what they print."""
    (tmp_path / "mnt").symlink_to(mounted.path)

    def run_statements(statements):
        (tmp_path / "job.C").write_text(f"{HELPERS}\nvoid job() {{\n{statements}\n}}\n")
        return run_macro(cern_root, "job.C", tmp_path)

    return run_statements


def flat(array):
    return ak.to_numpy(ak.flatten(array, axis=None))


def test_ttreereader_gets_every_value(run, leaf, tmp_path):
    expected = expected_branches(MODEL)
    calls = [
        f'save_{"scalar" if counts is None else "array"}<{C_TYPES[values.dtype.str]}>(t, "{name}");'
        for name, (values, counts) in expected.items()
    ]
    run(f'auto t = open_tree("mnt/@all/{leaf}");' + "\n".join(calls))
    for name, (values, _) in expected.items():
        assert_same((tmp_path / name).read_bytes(), values, name)


def test_draw_and_scan_take_int8_for_numbers_also_in_a_tchain(run, leaf, tmp_path):
    printed = run(f"""
        TChain chain("events");
        chain.Add("mnt/run_1.hipo/@tag1/{leaf}");
        chain.Add("mnt/run_1.hipo/{leaf}");
        chain.Add("mnt/run_1.hipo/@tag7/@only,REC_Particle/{leaf}");
        chain.Add("mnt/run_2.hipo/{leaf}");
        auto count =
            chain.Draw("REC_Particle_charge:REC_Particle_pz", "REC_Particle_pid > 0", "goff");
        save("charge", chain.GetV1(), count);
        save("pz", chain.GetV2(), count);
        count = chain.Draw("REC_Particle_pz", "RUN_config_event > 0", "goff");
        save("cut", chain.GetV1(), count);
        open_tree("mnt/run_2.hipo/{leaf}")->Scan("REC_Traj_layer", "", "", 1, 7);
    """)
    # A cut on a bank of one row holds for all particles of the event.
    passes = expected_branches(MODEL)["RUN_config_event"][0] > 0
    cut = MODEL.column("REC::Particle", "pz")[np.repeat(passes, MODEL.counts("REC::Particle"))]
    assert_same((tmp_path / "cut").read_bytes(), cut.astype("<f8"))

    chosen = MODEL.column("REC::Particle", "pid") > 0
    for name in ("charge", "pz"):
        expected = MODEL.column("REC::Particle", name)[chosen].astype("<f8")
        assert_same((tmp_path / name).read_bytes(), expected, name)

    layers = Model.of(SECOND).range(7, 8).column("REC::Traj", "layer").tolist()
    rows = [line.strip("* ").split("*") for line in printed.splitlines()[3:-1]]
    assert len(layers) > 1
    assert [[int(cell) for cell in row] for row in rows] == [[7, *at] for at in enumerate(layers)]


def test_rdataframe_shares_the_clusters_among_threads(run, leaf, tmp_path):
    printed = run(f"""
        auto clusters = open_tree("mnt/@all/{leaf}")->GetClusterIterator(0);
        for (int i = 0; i < 4; i++) {{
            clusters.Next();
            printf("%lld ", clusters.GetNextEntry());
        }}
        ROOT::EnableImplicitMT(3);
        ROOT::RDataFrame frame("events", "mnt/@all/{leaf}");
        frame.Filter("nRUN_config == 1").Snapshot("events", "snapshot.root");
    """)
    assert printed.split() == ["150", "300", "450", str(MODEL.events)]

    got = uproot.open(tmp_path / "snapshot.root")["events"].arrays()
    place = {stamp: i for i, stamp in enumerate(MODEL.column("RUN::config", "timestamp"))}
    got = got[np.argsort([place[stamp] for stamp in flat(got.RUN_config_timestamp)])]
    for name, (values, _) in expected_branches(MODEL.tagged(0)).items():
        assert_same(flat(got[name]), values, name)


def hadd(cern_root, flags, parts, out):
    done = run_beside_root(cern_root, "hadd", *flags, out, *parts, cwd=out.parent)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if not line.startswith("Info in")] == []
    return out


def test_hadd_gives_the_same_size_in_any_order(cern_root, mounted, tmp_path, leaf):
    parts = [mounted / f"@all/{part}/{leaf}" for part in ("@0-1", "@1-9999")]
    forward = hadd(cern_root, ["-O"], parts, tmp_path / "a.root").stat().st_size
    backward = hadd(cern_root, ["-O"], parts[::-1], tmp_path / "b.root").stat().st_size
    assert forward == pytest.approx(backward, rel=0.01)


@pytest.mark.parametrize("flags", [["-ff"], ["-O"]], ids=["baskets as they are", "entry by entry"])
def test_hadd_merges_files(cern_root, mounted, tmp_path, leaf, flags):
    """The first has no rows of any bank."""
    parts = [mounted / f"@all/{part}/{leaf}" for part in ("@0-0", "@0-1", "@1-400", "@400-9999")]
    merged = uproot.open(hadd(cern_root, flags, parts, tmp_path / "merged.root"))["events"].arrays()
    for name, (values, _) in expected_branches(MODEL).items():
        assert_same(flat(merged[name]), values, name)


def test_a_copy_can_be_updated(run, mounted, tmp_path):
    shutil.copyfile(mounted / "run_2.hipo/events.root", tmp_path / "copy.root")
    run('TFile file("copy.root", "update"); TNamed("note", "kept").Write();')
    with uproot.open(tmp_path / "copy.root") as copy:
        assert copy["note"].member("fTitle") == "kept"
        got = flat(copy["events/REC_Traj_x"].array())
    assert_same(got, Model.of(SECOND).column("REC::Traj", "x"))


def test_past_4_gib_and_2_to_the_31_rows(run, mount, tmp_path):
    schema = Schema.of("BIG", 1, 1, "v/B")
    filler = Record([Event([schema.bank(np.zeros(1 << 21))])] * 4, repeat=257)
    file = File([schema], [filler, Record([Event([schema.bank([1, -2, 3])])])])
    path = mount(write(tmp_path / "big.hipo", file), "nocache") / "events.root"
    run(f"""
        auto tree = open_tree("{path}");
        auto count = tree->Draw("BIG_v", "", "goff", 1, 4 * 257);
        save("last", tree->GetV1(), count);
    """)
    assert np.fromfile(tmp_path / "last").tolist() == [1, -2, 3]
