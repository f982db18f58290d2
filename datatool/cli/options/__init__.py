"""The options that several commands share, a module a group."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def group(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def output(what: str, required: bool = True) -> Decorator:
    return click.option("-o", "--output", type=click.Path(), required=required, help=what)
