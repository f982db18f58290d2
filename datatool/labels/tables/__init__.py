"""Label tables.

`loading` makes a table of a file, from the rows of `delimited` or `typed` and with `header`. Then `columns`
tells each column's role, and `cells` reads the labels.
"""
