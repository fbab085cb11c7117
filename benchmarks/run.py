"""Runs the benchmarks and prints every figure beside its target, as a Markdown table."""

import argparse
import importlib
import os
import platform
from pathlib import Path

from results import Result


def row(result: Result) -> str:
    bounds = (("at least", result.at_least), ("at most", result.at_most))
    target = ", ".join(f"{word} {bound:g}" for word, bound in bounds if bound is not None)
    cells = (
        result.work,
        f"{result.value:,.{0 if abs(result.value) >= 100 else 2}f} {result.unit}",
        target + ("" if result.met else " (**missed**)"),
        result.detail,
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    files = sorted(Path(__file__).parent.glob("*.py"))
    topics = [file.stem for file in files if "\ndef measure(" in file.read_text()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)}; default all")
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    arguments = parser.parse_args()
    for library in ("OMP", "OPENBLAS", "MKL"):  # every figure is for one core
        os.environ[f"{library}_NUM_THREADS"] = "1"
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Result | Target | Measured |\n|---|---|---|---|")
    for topic in arguments.topics or topics:
        for result in importlib.import_module(topic).measure(arguments.quick):
            print(row(result), flush=True)


if __name__ == "__main__":
    main()
