import click

from datatool.cli.options import group

split_options = group(
    click.option("--folds", type=int, metavar="K", help="Deal the samples into K folds."),
    click.option(
        "--val",
        type=float,
        metavar="SHARE",
        help="The share to validate on.  [default: 0.2, unless the source is split]",
    ),
    click.option("--val-list", type=click.Path(), metavar="FILE", help="Validate on the paths in this file."),
    click.option("--val-column", metavar="COLUMN", help="Validate on the rows where this column is true."),
    click.option("--test", type=float, metavar="SHARE", help="The share to set aside as test."),
    click.option("--seed", type=int, metavar="N", help="Another seed gives another split.  [default: 42]"),
    click.option(
        "--group",
        multiple=True,
        metavar="COLUMN",
        help="Keep rows with one value of this column in one part. Repeatable.",
    ),
    click.option(
        "--group-pattern",
        multiple=True,
        metavar="REGEX",
        help="Keep paths in one part where this, or its brackets, match the same text. Repeatable.",
    ),
    click.option("--group-duplicates", is_flag=True, help="Keep copies and near-copies in one part."),
    click.option(
        "--method",
        type=click.Choice(["stratified", "random", "fastai"]),
        help="Balance every label, only shuffle, or give fastai 0.7's rows.  [default: stratified]",
    ),
    click.option(
        "--keep",
        type=click.Path(),
        metavar="FILE",
        help="Hold every part in this earlier splits file, and place only new samples.",
    ),
)
lock_options = group(
    click.option(
        "--lock",
        type=click.Path(),
        metavar="FILE",
        help="The file that holds each sample in its part.  [default: splits.lock in the output]",
    ),
    click.option("--resplit", is_flag=True, help="Ignore the lock file, and deal every sample anew."),
)
