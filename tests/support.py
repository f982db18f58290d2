"""What many tests share: running the command, drawing images, comparing folders."""

import csv
import itertools
import json
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "datatool"]


def run(*arguments, code=0, **keywords):
    """Run the real command, and hold it to an exit code and to no traceback."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **keywords)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def run_json(*arguments, **keywords):
    return json.loads(run(*arguments, "--json", **keywords).stdout)


def picture(seed, size=(64, 48)):
    """A smooth picture that differs with the seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def draw(path, seed=0, size=(64, 48), **save):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(seed, size).save(path, **save)
    return path


def draw_photos(folder, classes=("cat", "dog"), each=12, suffix=".jpg"):
    for label, name in enumerate(classes):
        for number in range(each):
            draw(folder / name / f"{number:03}{suffix}", seed=label * 100_000 + number)
    return folder


def contents(folder):
    """The bytes of every file outside `.datatool/`, by name."""
    files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    named = ((path.relative_to(folder), path) for path in files)
    return {name.as_posix(): path.read_bytes() for name, path in named if ".datatool" not in name.parts}


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_shards(dataset):
    """Each sample's members by suffix, by its path, as the standard library reads the manifest's shards."""
    samples = {}
    for shard in json.loads((dataset / "manifest.json").read_text())["shards"]:
        with tarfile.open(dataset / shard["name"]) as tar:
            for _, members in itertools.groupby(tar, lambda member: member.name.partition(".")[0]):
                sample = {m.name.partition(".")[2]: tar.extractfile(m).read() for m in members}
                samples[json.loads(sample["json"])["path"]] = sample
    return samples


def shard_times(dataset):
    return {path.name: path.stat().st_mtime_ns for path in (dataset / "shards").iterdir()}


def parts_of(dataset):
    return {row["path"]: row["part"] for row in read_csv(dataset / "splits.csv")}


def flip_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
