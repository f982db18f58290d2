import click

from datatool.cli.options import group

image_options = group(
    click.option("--size", metavar="N|WxH", help="The size in pixels.  [default: as it is]"),
    click.option(
        "--mode",
        type=click.Choice(["short", "long", "crop", "pad", "stretch"]),
        help="Bring the short or the long side to the size, or crop, pad or stretch to it.  [default: short]",
    ),
    click.option("--no-upscale", is_flag=True, help="Never enlarge a picture."),
    click.option("--format", type=click.Choice(["jpeg", "png", "webp"]), help="The format to store."),
    click.option("--quality", type=int, metavar="1-100", help="For JPEG and WebP.  [default: 90]"),
    click.option("--color", type=click.Choice(["rgb", "gray"]), help="[default: rgb]"),
    click.option("--background", metavar="COLOUR", help="For padding and clear pixels.  [default: white]"),
    click.option(
        "--preprocess",
        metavar="MODULE:FUNCTION",
        help="Your own step from array to array; also FILE.py:FUNCTION.",
    ),
)
shard_size = click.option("--shard-size", type=int, metavar="SAMPLES", help="The most samples in one shard.")
cache_options = group(
    click.option("--rebuild", is_flag=True, help="Encode every image again."),
    click.option(
        "--allow-shrink", is_flag=True, help="Go on even if most of the output's samples are dropped."
    ),
)
