"""Visits to a mount that show what its disk cache holds. The files are of samples.SCHEMAS."""

from typing import Any

from support.model import Model, assert_same
from support.writer import Written

PARTICLE, TRAJ = "REC::Particle", "REC::Traj"


def check(directory: Any, written: Written, bank: str = PARTICLE, name: str = "px") -> None:
    path = directory / bank.replace("::", "_") / name
    assert_same(path.read_bytes(), Model.of(written.file).column(bank, name), path)


def visit(
    mount: Any,
    written: Written,
    *options: str,
    bank: str = PARTICLE,
    name: str = "px",
    **settings: Any,
) -> int:
    """Mounts, checks a column and unmounts. Returns how many data records that read."""
    with mount(written, *options, **settings) as mounted:
        check(mounted, written, bank, name)
        return int(mounted.stats()["records_read"])
