"""A dataset or an index in other tools' formats.

`source` is what goes in, `output` how it reaches the disk, and `formats` has a module a format.
"""
