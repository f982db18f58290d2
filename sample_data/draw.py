"""Draws this folder's pictures and `tags.csv`. Run it as `python sample_data/draw.py`."""

import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw

HERE = Path(__file__).parent
SHAPES = {"circle": 64, "square": 4, "triangle": 3}  # by their corners
COLORS = {"red": (214, 62, 54), "green": (58, 160, 84), "blue": (52, 104, 214)}
EACH = 40
SCENES = 30  # pictures of one scene share a background, as frames of one video would
SMOOTHING = 4


def background(scene: int, size: tuple[int, int]) -> Image.Image:
    rng = random.Random(scene)
    patches = Image.new("RGB", (5, 4))
    patches.putdata([tuple(rng.randint(195, 245) for _ in "rgb") for _ in range(20)])
    return patches.resize(size, Image.Resampling.BICUBIC)


def draw(shape: str, scene: int, rng: random.Random) -> tuple[Image.Image, list[str]]:
    size = rng.choice([(160, 120), (120, 160), (144, 144), (192, 128)])
    width, height = size[0] * SMOOTHING, size[1] * SMOOTHING
    image = background(scene, (width, height))
    pen = ImageDraw.Draw(image)
    color, large, speckled = rng.choice(list(COLORS)), rng.random() < 0.4, rng.random() < 0.25
    for _ in range(30 * speckled):
        pen.circle((rng.uniform(0, width), rng.uniform(0, height)), 7, fill=(110, 110, 110))
    radius = min(width, height) * (rng.uniform(0.34, 0.42) if large else rng.uniform(0.2, 0.28))
    centre = rng.uniform(radius, width - radius), rng.uniform(radius, height - radius)
    pen.regular_polygon((*centre, radius), SHAPES[shape], rng.uniform(-25, 25), fill=COLORS[color])
    tags = [shape, color, *["large"] * large, *["speckled"] * speckled]
    return image.resize(size, Image.Resampling.LANCZOS), tags


def main() -> None:
    rng = random.Random(0)
    with open(HERE / "tags.csv", "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["image", "tags", "scene"])
        for shape in SHAPES:
            (HERE / "shapes" / shape).mkdir(parents=True, exist_ok=True)
            for number in range(EACH):
                scene = rng.randrange(SCENES)
                image, tags = draw(shape, scene, rng)
                name = f"{shape}/{shape}_{number:02}.jpg"
                image.save(HERE / "shapes" / name, quality=85)
                table.writerow([name, " ".join(tags), f"scene_{scene:02}"])


if __name__ == "__main__":
    main()
