"""What is wrong with a dataset, and which of its images are copies.

`survey` reads each image once into a `sketch`, and `store` remembers those. `copies` finds candidates by
their `hashes` with the index in `neighbours`, and `likeness` confirms each on its pixels. `findings` judges
the `subject` of a check, and `report` draws the result.
"""

from datatool.audit.copies import copy_sets

__all__ = ["copy_sets"]
