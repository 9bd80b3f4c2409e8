"""Several sources on the command line, and lists of them."""

import os
import re
import subprocess

import numpy as np
import pytest

from support import product
from support.model import Model, assert_tree_matches
from support.product import run_hipofs, wait_until
from support.samples import ordinary_file
from support.servers.fixtures import publish, px_of
from support.writer import Event, File, Record, write

PX = "REC_Particle/px"
NAMES = ["b/run_2.hipo", "a/deep/é 3.h5", "b/run_1.hipo"]


@pytest.fixture
def runs(public_tmp):
    """The files of NAMES in data/, and one that is never named."""
    write(public_tmp / "data/b/bad_run.hipo", ordinary_file(9, records=1))
    return [
        publish(public_tmp / "data" / name, ordinary_file(number, records=2, events=5 + number))
        for number, name in enumerate(NAMES)
    ]


def listing(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def chained(mounted, chain="@all"):
    return [file["name"] for file in mounted.info(chain)["files"]]


def refusal(*arguments, status=3):
    done = run_hipofs(*arguments)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return line


def test_several_sources_show_below_their_common_directory_and_chain_in_order(runs, target):
    script = 'cd "$1" && ls -d * */* a/deep/* && cat @all/REC_Particle/px.txt >&2'
    done = run_hipofs(*runs, target, "--", "sh", "-c", script, "-", target)
    assert sorted(done.stdout.splitlines()) == sorted(["a", "b", "a/deep", *NAMES])
    assert np.array(done.stderr.split(), "f4").tobytes() == px_of(*(run.file for run in runs))


def test_a_list_shows_its_files_and_no_others(runs, mount, public_tmp):
    mounted = mount(listing(public_tmp / "data/good.txt", *NAMES), "list")
    assert chained(mounted) == chained(mounted, "@below") == NAMES
    assert_tree_matches(mounted / "@all", Model.of(*(run.file for run in runs)))
    assert_tree_matches(mounted / NAMES[1], Model.of(runs[1].file))
    assert chained(mounted, "b/@all") == ["run_1.hipo", "run_2.hipo"]
    for hidden in ("b/bad_run.hipo", "good.txt", "c"):
        assert not (mounted / hidden).exists()
    assert mounted.log == ""


def test_a_list_of_one_file_is_a_directory_too(runs, mount, tmp_path):
    mounted = mount(listing(tmp_path / "list", runs[0].path), "list")
    assert os.listdir(mounted) == chained(mounted) == ["run_2.hipo"]


def test_a_directory_among_the_sources_gives_its_files(runs, mount, public_tmp):
    (public_tmp / "data/b/notes.txt").touch()
    write(public_tmp / "data/b/sub/more.hipo", File())
    mounted = mount(listing(public_tmp / "data/list", "b/", NAMES[1]), "list")
    files = ["b/bad_run.hipo", "b/run_1.hipo", "b/run_2.hipo"]
    assert chained(mounted) == [*files, NAMES[1]]
    assert chained(mounted, "@below") == [*files, "b/sub/more.hipo", NAMES[1]]
    assert not (mounted / "b/notes.txt").exists()


def test_match_narrows_a_list(runs, mount, public_tmp):
    mounted = mount(listing(public_tmp / "data/list", *NAMES), "list", "match=run_*")
    assert chained(mounted) == [NAMES[0], NAMES[2]]
    assert os.listdir(mounted / "a/deep") == []


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff{0}\r\n{1}\r\n{2}",
        "{0}\r{1}\r\ufeff{2}\r",
        "# good runs\n\n  {0} \t\n \n  # {0}\n{1}  # short # but fine\n{2}\n\n",
        "./{0}\nb/..//{1}\n../data/{2}\n",
    ],
)
def test_how_a_list_is_written_makes_no_difference(runs, mount, public_tmp, text):
    (public_tmp / "data/list").write_bytes(text.format(*NAMES).encode())
    assert chained(mount(public_tmp / "data/list", "list")) == NAMES


def test_a_name_may_hold_a_hash_and_two_dots_follow_a_link(runs, mount, public_tmp):
    write(public_tmp / "data/a/run #1.hipo", File())
    (public_tmp / "link").symlink_to("data/a/deep")
    mounted = mount(listing(public_tmp / "list", "link/../run #1.hipo # good"), "list")
    assert chained(mounted) == ["run #1.hipo"]


def test_a_list_may_come_through_a_pipe(runs, public_tmp):
    done = run_hipofs(
        "--check", "-olist", "/dev/stdin", input="\n".join(NAMES), cwd=public_tmp / "data"
    )
    assert (done.returncode, "checked 3 files" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("b/run_3.hipo", "b/run_3.hipo: No such file"),
        ("c/../run_3.hipo", "run_3.hipo: No such file"),
        ("./b/../b/run_2.hipo", r"run_2.hipo was named before \(line 2\)"),
        ("b", r"b overlaps .*run_2.hipo \(line 2\)"),
        ("/dev/null", "neither a file nor a directory"),
        ("root://user:secret@host/run.hipo", "URL"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(runs, public_tmp, target, line, words):
    path = listing(public_tmp / "data/list", "# runs", NAMES[0], "", line, NAMES[1])
    for form in ([path, target], ["--check", path]):
        message = refusal("-olist", *form)
        assert re.search(f"{path}, line 4: .*{words}", message)
        assert "secret" not in message


def test_what_is_no_list_is_refused_for_what_it_is(runs, tmp_path, target):
    (tmp_path / "wide").write_text(f"{runs[0].path}\n", "utf-16")
    for path, words in (
        (runs[0], "leave out the option list"),
        (tmp_path / "wide", "UTF-8"),
        (listing(tmp_path / "empty", "# none"), "names no file"),
        (listing(tmp_path / "long", "x" * 20000), "line 1 is longer than the limit"),
        (listing(tmp_path / "many", *range(100001)), "limit of 100000"),
        (tmp_path, "Is a directory"),
        (tmp_path / "missing", "No such file"),
    ):
        assert words in refusal("-olist", path, target)


def test_a_list_without_the_option_gets_the_hint(runs, tmp_path, target):
    path = listing(tmp_path / "list", *(run.path for run in runs))
    assert "-o list" in refusal(path, target, status=4)
    assert "-o list" in run_hipofs("--check", path).stderr


def test_a_forgotten_mountpoint_does_not_cover_the_last_directory(runs, public_tmp):
    data = public_tmp / "data"
    assert "not empty" in refusal(runs[0], runs[2], data / "a", status=5)


def test_a_second_path_to_a_file_and_a_part_left_out_are_logged(runs, mount, public_tmp):
    (public_tmp / "data/link.hipo").symlink_to(runs[0])
    write(public_tmp / "data/b/run_1.hipo.000001", File())
    log = mount(listing(public_tmp / "data/list", *NAMES, "link.hipo"), "list").log
    assert re.search(r"line 4: .*link.hipo is the same file as .*run_2.hipo", log)
    assert "run_1.hipo.000001, which is left out" in log
    assert "run_1.hipo.000001, which is left out" in mount(runs[2]).log


def test_a_listed_file_that_changes_or_goes_is_noticed(runs, mount, public_tmp):
    mounted = mount(listing(public_tmp / "data/list", *NAMES), "list")
    files = [run.file for run in runs]
    assert (mounted / "@all" / PX).read_bytes() == px_of(*files)
    files[1] = ordinary_file(7, records=1)
    write(public_tmp / "new", files[1]).path.rename(runs[1])
    wait_until(lambda: mounted.info("@all")["records"] == 5, "the new file")
    wait_until(lambda: (mounted / "@all" / PX).read_bytes() == px_of(*files), "the new column")

    runs[0].path.unlink()
    wait_until(lambda: not os.access(mounted / "@all" / PX, os.R_OK), "the chain to fail")
    with pytest.raises(OSError, match="Input/output"):
        (mounted / "@all" / PX).read_bytes()
    assert "run_2.hipo: No such file" in mounted.log
    assert (mounted / NAMES[2] / PX).read_bytes() == px_of(files[2])


def test_the_cache_knows_a_file_however_it_is_named(runs, mount, public_tmp, tmp_path):
    cache = tmp_path / "cache"
    done = run_hipofs("--index", f"-okeep=REC::Particle,cache_dir={cache}", *runs)
    assert "indexed 3 files: 0 faults" in done.stderr
    for source, options, path in (
        (runs[0], [], ""),
        (public_tmp / "data", [], NAMES[0]),
        (listing(public_tmp / "data/list", *NAMES), ["list"], NAMES[0]),
    ):
        mounted = mount(source, *options, cache_dir=cache)
        assert (mounted / path / PX).read_bytes() == px_of(runs[0].file)
        assert mounted.stats()["records_read"] == 0


def test_check_names_the_fault_of_one_of_several(runs):
    runs[1].ruin(1)
    done = run_hipofs("--check", *runs)
    assert (done.returncode, done.stdout.split(": ")[0]) == (1, str(runs[1].path))
    assert "checked 3 files" in done.stderr


@pytest.mark.once
def test_50000_lines_mount_without_opening_a_file(mount, shim, tmp_path):
    first = write(tmp_path / "data/run.hipo", File(records=[Record([Event()])])).path
    names = [f"{number // 1000}/run_{number}.hipo" for number in range(50000)]
    for number in range(50):
        (first.parent / str(number)).mkdir()
    for name in names:
        os.link(first, first.parent / name)
    shim.watch(first.parent)
    mounted = mount(listing(tmp_path / "list", *(f"data/{n}" for n in names)), "list", shim=shim)
    assert (len(os.listdir(mounted)), len(os.listdir(mounted / "7"))) == (50, 1000)
    assert shim.opens() == []
    assert product.sanitizer() or mounted.peak_rss() < 40 << 20
    assert mounted.stats()["memory_used"] > 5 << 20
    assert mounted.info(names[-1])["events"] == 1


def test_a_list_of_urls_is_chained_and_keeps_its_secrets(server, mount, tmp_path):
    files = [ordinary_file(number, records=1) for number in range(3)]
    for name, file in zip(NAMES, files, strict=True):
        publish(server.root / "skims" / name, file)
    urls = [f"{server.url}/skims/{name}?key=secret" for name in NAMES]
    mounted = mount(listing(tmp_path / "list", *urls), "list")
    assert chained(mounted) == NAMES
    assert (mounted / "@all" / PX).read_bytes() == px_of(*files)
    assert (mounted / NAMES[1] / PX).read_bytes() == px_of(files[1])

    message = refusal(
        "--check", "-olist", listing(tmp_path / "list", *urls, f"{server.url}/x?secret")
    )
    assert f"line 4: {server.url}/x: " in message
    assert "secret" not in message + mounted.log


def test_a_list_of_s3_keys_is_chained(server, mount, tmp_path):
    files = [
        publish(server.root / "bucket" / name, ordinary_file(1, records=1)) for name in NAMES[::2]
    ]
    path = listing(tmp_path / "list", *(f"s3://bucket/{name}" for name in NAMES[::2]))
    mounted = mount(path, "list", env={"AWS_ENDPOINT_URL": server.url})
    assert chained(mounted) == ["run_2.hipo", "run_1.hipo"]
    assert (mounted / "@all" / PX).read_bytes() == px_of(*(each.file for each in files))


def test_paths_and_urls_may_be_mixed(server, runs, mount, tmp_path):
    far = publish(server.root / "far.hipo", ordinary_file(5, records=1))
    mounted = mount(listing(tmp_path / "list", f"{server.url}/far.hipo", runs[0].path), "list")
    assert chained(mounted) == [f"{server.url[7:]}/far.hipo", str(runs[0].path)[1:]]
    assert (mounted / "@all" / PX).read_bytes() == px_of(far.file, runs[0].file)


def guest(*command):
    """What another user's command prints, or None if it is denied."""
    done = subprocess.run(
        command, user=61002, group=61002, extra_groups=[], cwd="/", capture_output=True, check=False
    )
    assert done.returncode == 0 or b"Permission denied" in done.stderr
    return None if done.returncode else done.stdout


@pytest.mark.root
@pytest.mark.parametrize(
    ("closed", "mode", "readable", "listable"),
    [
        ("list", 0o600, {"@all", NAMES[0], NAMES[1]}, {"", "a", "b"}),
        (NAMES[0], 0o600, {NAMES[1]}, {"", "a", "b"}),
        ("a", 0o700, {NAMES[0]}, {"", "b"}),
        ("", 0o711, {NAMES[0], NAMES[1]}, {"a", "b"}),
        ("..", 0o700, set(), set()),
    ],
)
def test_a_list_lends_no_rights(runs, mount, public_tmp, closed, mode, readable, listable):
    mounted = mount(listing(public_tmp / "data/list", *NAMES), "list", "allow_other")
    (public_tmp / "data" / closed).chmod(mode)
    assert chained(mounted) == NAMES
    assert {name for name in ("@all", *NAMES[:2]) if guest("cat", mounted / name / PX)} == readable
    assert {name for name in ("", "a", "b") if guest("ls", mounted / name)} == listable


@pytest.mark.root
@pytest.mark.parametrize("mode", [0o755, 0o711])
def test_below_needs_the_right_to_list_each_directory(runs, mount, public_tmp, mode):
    (public_tmp / "data/b").chmod(mode)
    mounted = mount(public_tmp / "data", "allow_other")
    assert len(chained(mounted, "@below")) == 3
    assert guest("cat", mounted / NAMES[0] / PX)
    assert bool(guest("cat", mounted / "@below/info.json")) == (mode == 0o755)


@pytest.mark.root
def test_a_user_can_copy_a_file_over_their_earlier_copy(runs, mount, public_tmp):
    mounted = mount(public_tmp / "data", "allow_other")
    (public_tmp / "out").mkdir()
    (public_tmp / "out").chmod(0o777)
    original, copy = mounted / NAMES[0] / "events.hipo", public_tmp / "out/skim.hipo"
    assert [guest("cp", original, copy) for _ in range(2)] == [b"", b""]
    assert copy.read_bytes() == original.read_bytes()
