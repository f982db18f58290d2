"""A dataset or an index to another tool's format."""

from typing import Any

from datatool.core.options import take
from datatool.exports.formats import LABEL_FORMATS, load_format
from datatool.exports.options import ExportOptions
from datatool.exports.output import open_output
from datatool.exports.read_back import index_arguments, require_read_back
from datatool.exports.source import read_source
from datatool.storage import Location, open_folder


def export(source: Location, output: Location, **options: Any) -> dict[str, Any]:
    """Write the dataset or index `source` to the folder `output`, in the format that `to=` names.

    `splits=` gives an index its parts. With `fold=`, that fold is exported as val and the others as train.
    """
    [asked] = take(options, ExportOptions)
    samples, images = read_source(open_folder(source), asked)
    module, folder = load_format(asked.to), open_folder(output)
    result = {"to": asked.to, **samples.summary()}
    with open_output(folder) as new:
        if asked.to in LABEL_FORMATS:
            module.write(samples, new)
            label_options = module.label_options(samples)
            require_read_back(samples, asked.to, new.waiting, label_options)
            result["read_back"] = index_arguments(samples, folder.location, label_options)
        else:
            module.write(images, new)
        new.commit({"to": asked.to, "task": samples.task, "classes": samples.classes})
    return {**result, "files": len(new.names)}
