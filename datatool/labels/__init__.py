"""Labels as users bring them, all ending in one table of samples.

A module of `layouts` reads label files or folders into a `Listing`. `matching` finds each row's image, and
`assembly` rejects bad rows and numbers the classes. `reading` runs these steps.
"""

from datatool.labels.reading import find_samples, first_rows, lacks_image, read_samples

__all__ = ["find_samples", "first_rows", "lacks_image", "read_samples"]
