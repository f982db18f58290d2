"""The user's cache, for downloaded shards and for what `check` remembers."""

import os


def cache_folder() -> str:
    from platformdirs import user_cache_dir

    return os.path.abspath(os.environ.get("DATATOOL_CACHE") or user_cache_dir("datatool", appauthor=False))
