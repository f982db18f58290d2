"""Labels as users bring them: a module a layout, all ending in one table of samples."""

import csv
import io
from typing import Any

from datatool.core.errors import DataError, Problem, plural
from datatool.core.messages import say
from datatool.core.options import RunOptions
from datatool.labels.options import LabelOptions
from datatool.labels.parts import part_named
from datatool.samples.image_files import IMAGE_SUFFIXES, find_images
from datatool.samples.table import Samples
from datatool.storage import open_source, read_file

NO_IMAGE = "no such image"


def lacks_image(problem: Problem) -> bool:
    """Whether a rejection is a row whose image is missing."""
    return problem.reason.startswith(NO_IMAGE)


def read_samples(
    source: str | None, options: LabelOptions, run: RunOptions, output: str | None = None
) -> Samples:
    folder = open_source(source) if source else None
    images = find_images(folder, folder.walk(skip=output)) if folder else []
    rows: list[tuple[str, list[str], str]] = []
    columns: dict[str, list[str]] = {}
    missing = []
    if options.labels:
        header, *body = csv.reader(io.StringIO(read_file(options.labels).decode("utf-8-sig")))
        at = header.index(options.path_column) if options.path_column else 0
        label = header.index(options.label_column[0]) if options.label_column else 1
        columns = {name: [] for place, name in enumerate(header) if place not in (at, label)}
        known = set(images)
        for row in body:
            path = next(
                (row[at] + s for s in ("", *IMAGE_SUFFIXES) if not folder or row[at] + s in known), ""
            )
            if not path:
                missing.append(Problem(row[at], NO_IMAGE))
                continue
            tags = row[label].split(options.label_separator) if options.label_separator else [row[label]]
            rows.append((path, [tag for tag in tags if tag], ""))
            for name, column in columns.items():
                column.append(row[header.index(name)])
    else:
        for path in images:
            folders = path.split("/")[:-1]
            part = part_named(folders[0]) if folders else None
            rows.append((path, folders[bool(part) :][:1], part or ""))
    rejected = run.settle(f"{plural(len(missing), 'row')} name no image", missing)
    if not rows:
        raise DataError(f"{source} holds no images")
    classes = sorted({name for _, names, _ in rows for name in names})
    ids = {name: place for place, name in enumerate(classes)}
    task = "multi" if options.label_separator else "single" if classes else "unlabelled"
    say(f"Found {plural(len(rows), 'sample')}, {plural(len(classes), 'class')}")
    paths = [row[0] for row in rows]
    labels = [tuple(sorted({ids[name] for name in row[1]})) for row in rows]
    parts = [row[2] for row in rows]
    samples = Samples(task, classes, paths, labels, parts, list(range(len(rows))), columns, rejected, source)
    return samples.select(sorted(range(len(rows)), key=paths.__getitem__))


def first_rows(samples: Samples, count: int = 5) -> list[dict[str, Any]]:
    """The first samples as people read them, for `--dry-run`."""
    return [
        {
            "path": path,
            "labels": [samples.classes[label] for label in labels] if samples.has_classes else list(labels),
            "part": part,
        }
        for path, labels, part in zip(
            samples.paths[:count], samples.labels, samples.given_parts, strict=False
        )
    ]
