import click

from datatool.cli.options import group

jobs = click.option(
    "-j", "--jobs", type=int, metavar="N", help="Worker processes.  [default: the usable cores]"
)
workers = group(
    jobs, click.option("--scheduler", metavar="ADDRESS", help="Send the work to this Dask cluster.")
)
on_error = click.option(
    "--on-error",
    type=click.Choice(["fail", "skip"]),
    help="Stop at bad files and rows, or leave them out and list them.  [default: fail]",
)
private_urls = click.option(
    "--allow-private-urls", is_flag=True, help="Also download from private and loopback addresses."
)
dry_run = click.option("--dry-run", is_flag=True, help="Show what would be done, and write nothing.")
