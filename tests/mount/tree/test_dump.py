"""dump.txt and README.txt, the files for people."""

import errno
import os
import re

import numpy as np
import pytest

from support import samples
from support.model import Model, assert_same
from support.writer import Event, File, Record, Schema, write


def test_a_dump_has_narrow_tables_of_the_banks_with_rows(mount, tmp_path):
    a, b = Schema.of("REC::A", 1, 1, "pid/I,px/F,v/D#2"), Schema.of("B", 1, 2, "q/B")
    rows = a.bank([11, -2212], [0.1, 100], [[0.1, -np.inf], [1e30, np.nan]])
    file = File([a, b], [Record([Event([rows], 3), Event([b.bank([-1])])], tag=1)])
    assert (mount(write(tmp_path / "a.hipo", file)) / "dump.txt").read_text() == (
        "== event 0  tag 3  record_tag 1  file 0\n\n"
        "REC_A\n"
        "  _row    pid   px          v\n"
        "     0     11  0.1   0.1,-inf\n"
        "     1  -2212  100  1e+30,nan\n\n"
        "== event 1  tag 0  record_tag 1  file 0\n\n"
        "B\n"
        "  _row   q\n"
        "     0  -1\n"
    )


def test_numbers_read_back_exactly(mount, tmp_path):
    schema = Schema.of("A", 1, 1, "l/L,f/F,d/D")
    banks = samples.random_banks(np.random.default_rng(0), schema, np.array([3000]), True)
    file = File([schema], [Record([Event(banks)])])
    lines = (mount(write(tmp_path / "a.hipo", file)) / "dump.txt").read_text().splitlines()
    cells = np.array([line.split() for line in lines[4:]])
    for index, column in enumerate(schema.columns):
        expected = Model.of(file).column("A", column.name)
        kept = ~np.isnan(expected)
        assert_same(cells[kept, index + 1].astype(column.dtype), expected[kept], column.name)


def test_one_event_takes_one_record_and_too_many_take_none(mount, tmp_path):
    file = samples.ordinary_file(records=3, events=334, rows=1)
    mounted = mount(write(tmp_path / "a.hipo", file), "nocache")
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        (mounted / "dump.txt").read_bytes()
    assert "at most 1000 events" in mounted.log
    assert mounted.stats()["records_read"] == 0
    assert "REC_Traj" in (mounted / "@605-607/dump.txt").read_text()
    assert mounted.stats()["records_read"] == 1
    assert (mounted / "@2-1002/dump.txt").read_text().count("== event") == 1000
    assert (mounted / "@0-0/dump.txt").read_text() == ""


def test_the_readme_is_everywhere_and_its_names_exist(mount, tmp_path):
    write(tmp_path / "a.hipo", samples.ordinary_file(events=160))
    (tmp_path / "NAME").write_text("1\n")
    mounted = mount(tmp_path, f"picks={tmp_path}")
    text = (mounted / "README.txt").read_text()
    for directory in ("a.hipo", "@all/@tag0"):
        assert (mounted / directory / "README.txt").read_text() == text
        assert (mounted / directory / "README.txt").stat().st_size == len(text)
    examples = {"BANK": "REC_Particle", "COLUMN": "px", "CONDITION": "px.gt.0", "SIZE": "32M"}
    for word, example in examples.items():
        text = text.replace(word, example)
    names = re.findall(r"^  (\S+)", text, re.MULTILINE)
    assert len(names) > 10
    for name in names:
        assert (mounted / name).exists() or (mounted / "a.hipo" / name).exists(), name
