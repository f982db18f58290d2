"""A module a layout. `search` finds the one that a source, or `--labels`, has.

A layout of files has a function `read(shelf, job)`, which returns None where the shelf lacks its files.
"""
