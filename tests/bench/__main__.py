"""The benchmark's command line."""

import argparse
import fnmatch
import os
import sys
import time
import traceback
from pathlib import Path

from bench import client, files, report
from bench.rows import all_rows
from bench.session import Session
from bench.trials import preloading
from support.product import ROOT
from support.servers import is_network_setting

ROWS = all_rows()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Times hipofs against the LZ4 floor and oxihipo, and prints Markdown.\n"
        "The status is 1 if a row fails or values disagree; a missed target is only shown.",
        epilog="rows:\n" + "\n".join(f"  {name:18}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="LZ4 files of CLAS12; most rows use only the first")
    add("--rows", default="*", metavar="GLOB,...", help="default: all")
    add(
        "--analysis",
        type=client.parse_selection,
        default=client.ANALYSIS,
        metavar="BANK.COLUMN...+...",
        help="other columns for the analysis",
    )
    add("--runs", type=int, default=5, help="of each reader; slow ones get a third (default: 5)")
    add("--work", type=Path, default=ROOT / "build-bench", help="where derived files are kept")
    add("--megabytes", type=int, default=2000, help="of the file that is made if none is named")
    add("-o", dest="options", action="append", default=[], help="an option for every mount")
    add("--against", type=Path, metavar="HIPOFS", help="time another build beside this one")
    add("--threads", action="store_true", help="also show CPU time by thread")
    add("--cold", action="store_true", help="read the tenfold data from disk even if it fits RAM")
    add("--old-kernel", action="store_true", help="without direct I/O, as on AlmaLinux 9")
    add("--prepare", action="store_true", help="only make the derived files")
    arguments = parser.parse_args()
    globs = arguments.rows.split(",")
    if unknown := [glob for glob in globs if not fnmatch.filter(ROWS, glob)]:
        parser.error(f"there is no row {unknown[0]}; see --help")
    arguments.rows = dict.fromkeys(name for glob in globs for name in fnmatch.filter(ROWS, glob))
    if any("cache_dir=" in option for option in arguments.options):
        parser.error("each mount needs a cache of its own; --work says where they lie")
    if arguments.runs < 1 or arguments.megabytes < 1:
        parser.error("--runs and --megabytes must be at least 1")
    return arguments


def _session(arguments: argparse.Namespace) -> Session:
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    sources = [path.resolve() for path in arguments.files]
    sources = sources or [files.generated(work, arguments.megabytes)]
    for path in sources:
        if not files.data_records(path):
            raise ValueError(f"{path} has no events")
    derived = files.Derived(sources[0], work)
    against = arguments.against and arguments.against.resolve()
    return Session(
        sources,
        derived,
        work,
        arguments.runs,
        arguments.options,
        against,
        arguments.cold,
        arguments.analysis,
        preloading("oldkernel") if arguments.old_kernel else (),
    )


def main() -> int:
    arguments = _parse_arguments()
    for name in list(filter(is_network_setting, os.environ)):
        del os.environ[name]
    try:
        session = _session(arguments)
        if arguments.prepare:
            session.derived.make_all()
            return 0
    except (OSError, ValueError) as error:
        sys.exit(f"tests/bench/run: {error}")

    failures = []
    for name in arguments.rows:
        start = time.monotonic()
        try:
            ROWS[name](session)
        except Exception as error:  # The other rows still deserve their run.
            traceback.print_exc()
            failures.append(f"{name}: {error}")
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    print(report.markdown(session, failures, arguments.threads))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
