"""The main job beside img2dataset, libvips and Pillow: whole processes, in turn, on two workers."""

import io
import json
import os
import sys
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image, ImageCms, ImageOps

import datatool
from benchmarks.measure import DATATOOL, ROOT, Measurement, arguments, measure, print_table
from benchmarks.peers import JOBS, QUALITY, SIZE
from benchmarks.photos import camera_photos, fresh, originals, web_photos


def run_datatool(source: Path, out: Path, jobs: int = JOBS) -> tuple[Measurement, int]:
    done = measure(
        [*DATATOOL, "prepare", source, "--size", SIZE, "--quality", QUALITY, "-j", jobs, "-o", out, "--json"]
    )
    return done, json.loads(done.stdout)["encoded"]


def run_img2dataset(source: Path, out: Path) -> tuple[Measurement, int]:
    paths, urls = sorted(source.rglob("*.jpg")), out.with_name("urls.txt")
    urls.write_text("".join(f"{path.resolve().as_uri()}\n" for path in paths))
    options = {
        "output_folder": out,
        "output_format": "webdataset",
        "processes_count": JOBS,
        "thread_count": 4,
        "image_size": SIZE,
        "resize_mode": "keep_ratio",
        "encode_quality": QUALITY,
        "number_sample_per_shard": 1500,
        "compute_hash": None,
        "extract_exif": False,
    }
    program = ROOT / ".venv-img2dataset/bin/img2dataset"
    done = measure([program, urls, *(f"--{name}={value}" for name, value in options.items())])
    # It exits with 0 even when every image fails.
    return done, sum(json.loads(path.read_text())["successes"] for path in out.glob("*_stats.json"))


def run_peer(way: str, source: Path, out: Path) -> tuple[Measurement, int]:
    done = measure([sys.executable, "-m", "benchmarks.peers", way, source, out])
    return done, int(done.stdout)


WAYS = {
    "datatool": run_datatool,
    "img2dataset": run_img2dataset,
    "libvips, loose files": lambda source, out: run_peer("libvips", source, out),
    "Pillow bilinear on threads, loose files": lambda source, out: run_peer("pillow", source, out),
    "the floor: entropy decoding and encoding": lambda source, out: run_peer("floor", source, out),
    "datatool with one job": lambda source, out: run_datatool(source, out, jobs=1),
}


def race(args: Namespace, source: Path, count: int) -> None:
    runs: dict[str, list[Measurement]] = defaultdict(list)
    for _ in range(args.rounds):
        for name, way in WAYS.items():
            out = fresh(args.work / "out")
            os.sync()  # so that no run pays for the writes of the one before
            done, images = way(source, out)
            if images != count:
                sys.exit(f"{name} made {images} of {count} images")
            runs[name].append(done)
    rows = []
    for name, done in runs.items():
        # Within a round, since a shared machine's speed drifts.
        ratios = [run.seconds / ours.seconds for run, ours in zip(done, runs["datatool"], strict=True)]
        rows.append(
            [
                name,
                f"{median(run.seconds for run in done):.1f}",
                f"{median(ratios):.2f}",
                f"{min(ratios):.2f} to {max(ratios):.2f}",
                f"{max(run.peak_mb for run in done):.0f}",
            ]
        )
    print_table([source.name, "seconds", "times datatool's", "its range", "peak MB a process"], rows)


def reference(path: Path, size: tuple[int, int]) -> Image.Image:
    """A full decode, upright and in sRGB, and then Pillow's Lanczos."""
    image = ImageOps.exif_transpose(Image.open(path))
    if profile := image.info.get("icc_profile"):
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    return image.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def quality(args: Namespace, kind: str) -> list[object]:
    """PSNR before the lossy encoding: the same resize, stored as PNG."""
    photos, out = originals(args, kind), fresh(args.work / "out")
    source = Path(os.path.commonpath(photos))
    datatool.resize(source, out, size=SIZE, format="png")
    decibels = []
    for path in photos:
        ours = Image.open(out / path.relative_to(source).with_suffix(".png"))
        error = np.mean((np.asarray(ours, float) - np.asarray(reference(path, ours.size), float)) ** 2)
        decibels.append(10 * np.log10(255**2 / max(error, 1e-6)))
    return [kind, len(photos), f"{median(decibels):.1f}", f"{min(decibels):.1f}"]


def start_up() -> None:
    commands = [[*DATATOOL, "--help"], [sys.executable, "-c", "import pandas"]]
    rounds = [[measure(command).seconds for command in commands] for _ in range(9)]
    ours, pandas = map(median, zip(*rounds, strict=True))
    print_table(
        ["datatool --help", "import pandas", "ratio"],
        [[f"{ours:.2f} s", f"{pandas:.2f} s", f"{ours / pandas:.2f}"]],
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", WANDB_MODE="disabled", VIPS_CONCURRENCY="1")
    race(args, web_photos(args, 8000), 8000)
    race(args, camera_photos(args, 300), 300)
    print_table(
        ["PSNR in dB", "photos", "median", "worst"], [quality(args, kind) for kind in ("web", "camera")]
    )
    start_up()


if __name__ == "__main__":
    main()
