"""Making one batch. It depends on its request alone, so it does not matter which worker makes it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from datatool.core.errors import DataError, Problem, UsageError
from datatool.images.options import Size
from datatool.reading.catalog import Indices
from datatool.reading.chance import dice
from datatool.reading.dataset import Dataset
from datatool.reading.images import Array, BadSample
from datatool.reading.options import LoaderOptions

_STAND_INS = 100  # tried for one sample; so many bad ones in a row are a bad dataset


class Batch(NamedTuple):
    """NumPy arrays, or tensors from `Loader.to_torch`."""

    images: Any  # padded with zeros, below and to the right
    labels: Any
    indices: Any  # into the dataset
    sizes: Any  # each image's height and width before padding


class Request(NamedTuple):
    indices: Indices
    epoch: int
    scale: Size | None


Made = tuple[Batch, list[Problem]]  # with the samples that were skipped or replaced


@dataclass(frozen=True)
class BatchMaker:
    dataset: Dataset
    options: LoaderOptions

    def __call__(self, request: Request) -> Made:
        block = self._block(request)
        images, indices, problems = [], [], []
        for slot, index in enumerate(request.indices.tolist()):
            try:
                pixels = self.dataset._images.pixels(index, None if block is None else block[slot])
            except BadSample as error:
                if self.options.on_error == "fail":
                    raise
                problems += error.problems
                if self.options.on_error == "skip":
                    continue
                index, pixels = self._stand_in(index, request.epoch, error)
            images.append(self._transformed(pixels, index, request))
            indices.append(index)
        taken = np.array(indices, np.int64)
        if block is not None and not problems:
            stacked, sizes = block, self.dataset._catalog.sizes[taken]
        elif images:
            stacked, sizes = self._stack(images, taken, request.scale)
        else:
            stacked, sizes = (array[:0] for array in self._blank(request))
        return Batch(stacked, self.dataset._catalog.labels(taken), taken, sizes), problems

    def signature(self) -> list[tuple[list[int | None], Any]]:
        """The shape and the type of images and of labels, with None for what can differ between batches."""
        catalog, transform, scales = self.dataset._catalog, self.dataset.transform, self.options.sizes()
        request = Request(np.array([0]), 0, scales[0] if scales else None)
        (images, _), labels = self._blank(request), catalog.labels(request.indices)
        height, width = catalog.sizes[0].tolist()
        size = (width, height) if (catalog.sizes == (height, width)).all() else None
        fixed = len(set(scales)) == 1 if scales else transform._size_after(size) if transform else size
        shape: list[int | None] = list(images.shape[1:])
        if not fixed and len(shape) >= 3:
            shape[self._image_axes(images[0])] = None, None
        return [([None, *shape], images.dtype), ([None, *labels.shape[1:]], labels.dtype)]

    def _blank(self, request: Request) -> tuple[Array, Array]:
        """A batch of one black image, and its size: the shape and the type of a batch, with no reading."""
        catalog, index = self.dataset._catalog, int(request.indices[0])
        black = np.zeros((*catalog.sizes[index], catalog.channels), np.uint8)
        return self._stack([self._transformed(black, index, request)], request.indices[:1], request.scale)

    def _image_axes(self, image: Array) -> slice:
        """Where the height and the width are."""
        transform = self.dataset.transform
        return slice(-2, None) if transform and transform._channels_first(image) else slice(-3, -1)

    def _transformed(self, pixels: Array, index: int, request: Request) -> Array:
        return self.dataset._transformed(pixels, index, self.options.seed, request.epoch, request.scale)

    def _block(self, request: Request) -> Array | None:
        """Images that need no change are decoded straight into their batch."""
        catalog = self.dataset._catalog
        sizes = catalog.sizes[request.indices]
        uneven = (sizes != sizes[0]).any() or (sizes[0] % self.options.stride).any()
        if uneven or request.scale or self.dataset.transform:
            return None
        return np.empty((len(sizes), *sizes[0], catalog.channels), np.uint8)

    def _stand_in(self, index: int, epoch: int, error: BadSample) -> tuple[int, Array]:
        draws = dice("stand-in", self.options.seed, epoch, index)
        for _ in range(_STAND_INS):
            other = int(draws.random() * len(self.dataset))
            try:
                return other, self.dataset._images.pixels(other)
            except BadSample:
                continue
        raise DataError(
            f"{error.message}, nor can {_STAND_INS} others that were drawn to replace it",
            error.problems,
            "Run prepare or pack again to repair the dataset.",
        )

    def _stack(self, images: list[Array], indices: Indices, scale: Size | None) -> tuple[Array, Array]:
        """One array, and each image's height and width in it."""
        first, axes = images[0], self._image_axes(images[0])
        is_image = first.ndim >= 3  # a transform may give a vector, which is not padded

        def kind(image: Array) -> tuple[Any, ...]:
            shape: list[Any] = list(image.shape)
            if is_image:
                shape[axes] = None, None
            return image.dtype, *shape

        for image, index in zip(images, indices, strict=True):
            if kind(image) != kind(first):
                gives = f"{image.dtype} {image.shape}, after {first.dtype} {first.shape}"
                problem = Problem(self.dataset._catalog.paths[index], gives)
                raise DataError("the transform gives arrays that do not fit one batch", [problem])
        if not is_image:
            return np.stack(images), self.dataset._catalog.sizes[indices]
        sizes = np.array([image.shape[axes] for image in images], np.int32)
        if scale and (sizes != scale[::-1]).any():
            raise UsageError(
                "a function in the transform changes the size that scales chose",
                hint="Put resize, center_crop or random_resized_crop after it.",
            )
        shape = list(first.shape)
        shape[axes] = -(-sizes.max(axis=0) // self.options.stride) * self.options.stride
        padded = (sizes != shape[axes]).any()
        batch = (np.zeros if padded else np.empty)((len(images), *shape), first.dtype)
        for slot, image in zip(batch, images, strict=True):
            slot[tuple(map(slice, image.shape))] = image
        return batch, sizes
