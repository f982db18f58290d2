"""What every command does around its function: streams, `--json`, signals and exit codes."""

import functools
import json
import logging
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click

from datatool.core.errors import DataError, Error, UsageError, describe
from datatool.core.messages import logger, progress_bar

Result = dict[str, Any]


def command(show: Callable[[Result], None]) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of a function. `show` prints its result for people.

    Options that were not given arrive as None, so that each default stands once, in the library.
    A result with `"ok": False` is a failed check.
    """

    def decorate(function: Callable[..., Result]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, quiet: bool, **options: Any) -> None:
            messages = _Messages(quiet)
            logger.handlers, logger.propagate = [messages], False
            logger.setLevel(logging.INFO)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            if sys.stderr.isatty() and not quiet:
                from datatool.cli.progress import bar

                progress_bar.set(bar)
            try:
                result = function(**{k: None if v is False or v == () else v for k, v in options.items()})
            except Error as error:
                _fail(error, 2 if isinstance(error, UsageError) else 1, as_json)
            except OSError as error:
                _fail(_explain(error), 1, as_json)
            except KeyboardInterrupt:
                _fail(Error("interrupted", hint="Run it again to carry on."), 130, as_json)
            failed = result.get("ok") is False
            if as_json:
                click.echo(json.dumps({**result, "notices": messages.notices}))
            elif failed or not quiet:
                show(result)
            sys.exit(int(failed))

        made = click.command(cls=_Command)(run)
        made.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object to stdout."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print errors only."),
        ]
        return made

    return decorate


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if as_json:
                _fail(UsageError(error.format_message(), hint=f"See {ctx.command_path} --help."), 2, as_json)
            raise


class _Messages(logging.Handler):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet
        self.notices: list[Result] = []

    def emit(self, record: logging.LogRecord) -> None:
        is_notice = record.levelno >= logging.WARNING
        if is_notice:
            problems = [problem._asdict() for problem in record.__dict__["problems"]]
            self.notices.append({"message": record.__dict__["headline"], "problems": problems})
        if not self.quiet:
            print("Notice: " * is_notice + record.getMessage(), file=sys.stderr)


def _explain(error: OSError) -> Error:
    place = error.filename2 or error.filename
    hint = {
        FileNotFoundError: "Check the path.",
        NotADirectoryError: "Give a folder there, not a file.",
        FileExistsError: "Give a folder there, not a file.",
        IsADirectoryError: "Give a file there, not a folder.",
    }.get(type(error), "Mend that and run again: finished work is kept.")
    return DataError(f"{place}: {error.strerror}" if place else str(error), hint=hint)


def _fail(error: Error, code: int, as_json: bool) -> NoReturn:
    most = 30 if sys.stderr.isatty() else 10_000  # a log can hold what a screen cannot
    click.echo(f"Error: {describe(error.message, error.problems, error.hint, most)}", err=True)
    if as_json:
        problems = [problem._asdict() for problem in error.problems]
        click.echo(json.dumps({"error": error.message, "problems": problems, "hint": error.hint}))
    sys.exit(code)
