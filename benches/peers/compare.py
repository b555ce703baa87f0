"""Times meltwatch beside its peers, and prints the table for docs/performance.md."""

import argparse
import importlib
import sys
from pathlib import Path

from harness import TARGET, Row


def format_duration(seconds: float) -> str:
    unit, scale = next(pair for pair in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)] if max(seconds, 1e-6) >= pair[1])
    return f"{seconds / scale:.3g} {unit}"


def format_row(row: Row) -> str:
    ratio = row.peer_time / row.our_time
    cells = [
        row.work,
        row.peer,
        format_duration(row.peer_time),
        format_duration(row.our_time),
        f"**{ratio:.1f}x**",
        f"{row.target:g}x" + ("" if ratio >= row.target else ", missed"),
        row.quality + ("" if row.as_good else ": **worse**"),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    group_names = sorted(path.stem.removeprefix("rows_") for path in Path(__file__).parent.glob("rows_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", default=group_names, help=f"any of {', '.join(group_names)}; all by default"
    )
    parser.add_argument("--quick", action="store_true", help="leave out the rows whose peers take minutes")
    arguments = parser.parse_args()

    print("| Work | Peer | Its time | Ours | Ratio | Target | Output |\n|---|---|--:|--:|--:|---|---|")
    as_good = True
    for group in arguments.groups:
        module = importlib.import_module(f"rows_{group}")
        work = TARGET / "peers" / group
        work.mkdir(parents=True, exist_ok=True)
        sources = [module.rows]
        if hasattr(module, "slow_rows") and not arguments.quick:
            sources.append(module.slow_rows)
        for row in (row for source in sources for row in source(work)):
            print(format_row(row), flush=True)
            as_good &= row.as_good
    sys.exit(0 if as_good else 1)


if __name__ == "__main__":
    main()
