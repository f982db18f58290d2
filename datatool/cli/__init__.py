"""The command line: a module a command, each a thin shell over the public function of its name."""

from importlib import import_module

import click

COMMANDS = ("prepare", "index", "split", "pack", "resize", "check", "info", "verify", "export")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"datatool.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="datatool")
def main() -> None:
    """Turn images and labels into a training-ready dataset.

    \b
    Example:
      datatool prepare photos --size 256 --folds 5 -o build/photos
    """
