"""What a re-run costs beside the first run, and how the first run grows with the source."""

import json
import os
from pathlib import Path
from statistics import median

from benchmarks.measure import DATATOOL, Measurement, arguments, measure, print_table
from benchmarks.photos import fresh, web_photos

ROUNDS = 3


def prepare(source: Path, out: Path, encoded: int, *options: object) -> Measurement:
    os.sync()
    done = measure([*DATATOOL, "prepare", source, "--size", 256, "-j", 2, "-o", out, "--json", *options])
    if json.loads(done.stdout)["encoded"] != encoded:
        raise SystemExit(f"A run that should encode {encoded} images did not")
    return done


def main() -> None:
    args = arguments(__doc__).parse_args()
    small, large, out = web_photos(args, 8000), web_photos(args, 80_000), args.work / "out"
    rounds = [
        [prepare(small, fresh(out), 8000), prepare(small, out, 0), prepare(small, out, 0, "--folds", 5)]
        for _ in range(ROUNDS)
    ]
    runs = dict(
        zip(
            ["8,000: first run", "8,000: nothing changed", "8,000: new folds"],
            zip(*rounds, strict=True),
            strict=True,
        )
    )
    runs["80,000: first run"] = (prepare(large, fresh(out), 80_000),)
    runs["80,000: nothing changed"] = (prepare(large, out, 0),)
    seconds = {name: median(run.seconds for run in done) for name, done in runs.items()}
    print_table(
        ["web photos", "seconds", "times the first run of 8,000", "peak MB a process"],
        (
            [
                name,
                f"{time:.2f}",
                f"{time / seconds['8,000: first run']:.3f}",
                f"{max(run.peak_mb for run in runs[name]):.0f}",
            ]
            for name, time in seconds.items()
        ),
    )
    fresh(out)


if __name__ == "__main__":
    main()
