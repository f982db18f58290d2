import click

from datatool.cli.options import group

label_options = group(
    click.option(
        "--labels",
        type=click.Path(),
        help="A table, list or .npy file of labels, or a folder of label files.  [default: found in SOURCE]",
    ),
    click.option("--path-column", metavar="COLUMN", help="The column that names the image."),
    click.option(
        "--label-column",
        metavar="COLUMN",
        multiple=True,
        help="The column of labels. Repeat it for a column a class, or for several numbers.",
    ),
    click.option(
        "--part-column",
        metavar="COLUMN",
        help="The column of parts or fold numbers.  [default: one named part, split or fold]",
    ),
    click.option(
        "--label-separator",
        metavar="TEXT",
        help="What divides the labels in a cell, such as space or '|'.  [default: a cell is one label]",
    ),
    click.option("--suffix", metavar="TEXT", help="Add this to each row's name, such as .jpg or _green.png."),
    click.option("--no-header", is_flag=True, help="The first row is data. Columns are named 1, 2, ..."),
    click.option("--encoding", metavar="NAME", help="The label files' encoding.  [default: detected]"),
    click.option(
        "--classes", type=click.Path(), help="A file of class names, one a line, that fixes their ids."
    ),
    click.option(
        "--task",
        type=click.Choice(["single", "multi", "regression", "unlabelled"]),
        help="One class a sample, several, numbers, or none.  [default: from the labels]",
    ),
    click.option(
        "--uncertain",
        type=click.Choice(["yes", "no"]),
        help="What -1 means in class columns that also hold 0 or blanks. A blank is then no.",
    ),
    click.option(
        "--part",
        metavar="NAME=FOLDER",
        multiple=True,
        help="Take a folder of SOURCE as train, val, test or foldN. Repeatable.",
    ),
    click.option(
        "--class-folders",
        is_flag=True,
        help="The folders are classes, whatever their names and whatever label files lie beside them.",
    ),
    click.option("--allow-outside", is_flag=True, help="Read images that rows name outside SOURCE."),
    click.option("--allow-urls", is_flag=True, help="Download images that rows name by http(s) address."),
)
