"""Run benchmarks, and print the tables of docs/benchmarks.md and docs/accuracy.md.

uv run --group bench python -m scripts.benchmark BEATS [PART ...]
"""

import argparse
import compileall
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import tsclf
from scripts.benchmarks.common import BenchmarkContext, describe_hardware, format_markdown_table

SPEED = ["extraction", "calculators", "selection", "job", "startup", "reading"]
SPEED += ["stream", "scale", "workers"]
ACCURACY = ["ucr", "models", "thresholds", "validation", "sensors", "rhythm", "regression"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("beats", type=Path, help="the directory that make_heartbeats.py wrote")
    parser.add_argument("parts", nargs="*", help=f"of {SPEED + ACCURACY}; by default {SPEED}")
    parser.add_argument("--public", type=Path, help="a directory with ucr/ and mitdb/")
    parser.add_argument("--baseline", type=Path, help="an older checkout to compare with")
    args = parser.parse_args()
    if unknown := set(args.parts) - {*SPEED, *ACCURACY}:
        parser.error(f"no such part: {unknown}")
    if "ucr" in args.parts and args.public is None:
        parser.error("the ucr part needs --public")

    compileall.compile_dir(Path(tsclf.__file__).parent, quiet=1)
    warnings.simplefilter("ignore")
    print(describe_hardware())
    for part in args.parts or SPEED:
        with tempfile.TemporaryDirectory() as scratch:
            context = BenchmarkContext(args.beats, args.public, Path(scratch), args.baseline)
            rows = list(import_module(f"scripts.benchmarks.{part}").measure(context))
        print(f"\n## {part}\n\n{format_markdown_table(rows)}", flush=True)


if __name__ == "__main__":
    main()
