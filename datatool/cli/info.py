from typing import Any

import click

import datatool
from datatool.cli.options.running import jobs
from datatool.cli.shell import Result, command
from datatool.cli.tables import MOST_CLASSES, print_parts
from datatool.core.errors import plural, printable

_TASKS = {"single": "single-label", "multi": "multi-label"}


def _show(result: Result) -> None:
    if "kind" not in result:
        click.echo("".join(f"{shard}\n" for shard in result["shards"]), nl=False)
        return
    facts = {result["kind"]: plural(result["samples"], "sample"), "task": _task(result)}
    if result["kind"] == "index":
        facts["images"] = result["source"] or "none: these are labels alone"
    else:
        facts |= _storage(result)
    facts["rejected"] = f"{result['rejected']:,}, named in rejected.csv" if result["rejected"] else "none"
    if "mean" in result:
        facts["measured"] = f"{', '.join(result['parts'])}; on the scale 0..1"
        facts |= {name: ", ".join(f"{value:.4f}" for value in result[name]) for name in ("mean", "std")}
    click.echo(printable("".join(f"{name:9} {fact}\n" for name, fact in facts.items())))
    print_parts(result)


def _task(result: Result) -> str:
    if targets := result.get("targets"):
        return f"regression of {', '.join(targets[:MOST_CLASSES])}" + ", ..." * (len(targets) > MOST_CLASSES)
    if result["task"] in _TASKS:
        return f"{_TASKS[result['task']]}, {plural(len(result['classes']), 'class')}"
    return "no labels"


def _storage(result: Result) -> dict[str, str]:
    from rich.filesize import decimal

    images = result["images"]
    width, height = (" to ".join(map(str, sorted(set(result[side])))) for side in ("width", "height"))
    settings = [f"--format {images['format']}", f"--color {images['color']}"]
    if images["format"] != "png" and not images["keep_bytes"]:
        settings.append(f"--quality {images['quality']}")
    if images["size"]:
        settings.append(f"--size {'x'.join(map(str, dict.fromkeys(images['size'])))} --mode {images['mode']}")
    if not images["upscale"]:
        settings.append("--no-upscale")
    if images["background"] != [255, 255, 255]:
        settings.append(f"--background {','.join(map(str, images['background']))}")
    if images["preprocess"]:
        settings.append("and a --preprocess step")
    return {
        "images": f"{width} pixels wide, {height} high",
        "settings": " ".join(settings),
        "size": f"{decimal(result['bytes'])} in {plural(len(result['shards']), 'shard')}",
    }


@command(_show)
@click.argument("folder", type=click.Path())
@click.option("--split", metavar="NAME", help="Only train, val, test, or a part such as fold2.")
@click.option("--fold", type=int, metavar="K", help="Makes val this fold, and train all the others.")
@click.option("--shards", is_flag=True, help="Print the shards' paths, a line each, and nothing else.")
@click.option("--stats", is_flag=True, help="Measure each channel's mean and deviation in the training part.")
@jobs
def info(**options: Any) -> Result:
    """Show what a dataset or an index holds.

    \b
    Examples:
      datatool info build/photos
      datatool info build/photos --shards --split train --fold 0
      datatool info build/photos --stats --fold 0
    """
    return datatool.info(**options)
