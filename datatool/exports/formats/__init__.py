"""A module a format. To add one, write its module and name it here.

A format of images has `write(images, output)`. A format of labels has `write(samples, output)`, and
`label_options(samples)`: the options with which `datatool index` reads it back.
"""

from importlib import import_module
from types import ModuleType

IMAGE_FORMATS = ("parquet", "tfrecord", "dali", "folders")  # these need a dataset
LABEL_FORMATS = ("fold-files", "lists", "csv")  # these take an index too
FORMATS = (*IMAGE_FORMATS, *LABEL_FORMATS)


def load_format(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name.replace('-', '_')}")
