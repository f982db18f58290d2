"""The same job done in other ways: `python -m benchmarks.peers WAY SOURCE OUTPUT`."""

import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

SIZE, QUALITY, JOBS = 256, 90, 2


def short_side(width: int, height: int) -> tuple[int, int]:
    scale = SIZE / min(width, height)
    return round(width * scale), round(height * scale)


def pillow(output: Path, path: Path) -> None:
    """The usual recipe: a full decode and a bilinear resize, on threads, to loose files."""
    from PIL import Image

    with Image.open(path) as image:
        small = image.convert("RGB").resize(short_side(*image.size), Image.Resampling.BILINEAR)
    small.save(output / path.name, quality=QUALITY)


def libvips(output: Path, path: Path) -> None:
    import pyvips

    header = pyvips.Image.new_from_file(str(path))
    width, height = short_side(header.width, header.height)
    small = pyvips.Image.thumbnail(str(path), width, height=height, no_rotate=True)
    small.jpegsave(str(output / path.name), Q=QUALITY, subsample_mode="on", keep="none")


def floor(output: Path, path: Path) -> None:
    """What no tool can leave out: the entropy decoding of the source, and one encoding. Nothing is stored."""
    import simplejpeg

    simplejpeg.decode_jpeg(path.read_bytes(), "GRAY", min_width=1, min_height=1)
    simplejpeg.encode_jpeg(_typical_result(path.parents[1]), QUALITY, "RGB", "420", fastdct=False)


@cache
def _typical_result(source: Path) -> object:
    import numpy as np
    from PIL import Image

    with Image.open(min(source.rglob("*.jpg"))) as image:
        return np.asarray(image.convert("RGB").resize(short_side(4, 3)))


def main(way: str, source: str, output: str) -> None:
    Path(output).mkdir(parents=True)
    work = partial({"pillow": pillow, "libvips": libvips, "floor": floor}[way], Path(output))
    paths = sorted(Path(source).rglob("*.jpg"))
    with ThreadPoolExecutor(4 * JOBS) if way == "pillow" else ProcessPoolExecutor(JOBS) as pool:
        print(len(list(pool.map(work, paths, chunksize=max(1, len(paths) // 200)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
