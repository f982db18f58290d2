from tests.foreign.conftest import case, cases, load_dataset

__all__ = ["case", "cases", "load_dataset"]
