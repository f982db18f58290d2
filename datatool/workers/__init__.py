"""Who runs the work. The work itself is functions of plain arguments, and knows nothing of this."""

from datatool.core.options import RunOptions
from datatool.workers.pool import Crash, Pool
from datatool.workers.processes import ProcessPool

__all__ = ["Crash", "Pool", "open_pool"]


def open_pool(run: RunOptions) -> Pool:
    """A context manager. No local worker starts until there is work."""
    if run.scheduler:
        from datatool.workers.cluster import ClusterPool

        return ClusterPool(run.scheduler)
    return ProcessPool(run.jobs)
