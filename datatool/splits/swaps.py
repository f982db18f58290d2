"""The second pass of balancing: trade items between parts until no column can come closer to its shares.

The cost is the weighted sum of each column's squared surplus in each part. A step takes an uneven column,
a part with too much of it and one with too little, weighs every trade between some items of the two, and
makes the best. Trades that cost nothing are made too, since they open the way for others.
"""

from itertools import chain, count

import numpy as np
import xxhash
from numpy.typing import NDArray

from datatool.splits.greedy import Balancing, Placement

Ints = NDArray[np.int64]

PATIENCE = 300  # steps without a gain
MOST_STEPS = 5_000
MOST_PRODUCTS = 2_000_000_000  # large groups of many classes make each step dear
GIVERS, TAKERS = 48, 192  # the kinds of item that one step looks at, in either part

_SAMPLE = 1 << 8  # surpluses are whole numbers, in which this stands for one sample
_WEIGHT = 1 << 20


def improve(balancing: Balancing, placement: Placement, seed: int) -> Placement:
    trades = _Trades(balancing, placement, seed)
    trades.fill_empty_parts()
    last_gain = 0
    for step in range(MOST_STEPS):
        if not trades.uneven.any() or step - last_gain > PATIENCE or trades.products > MOST_PRODUCTS:
            break
        if trades.step():
            last_gain = step
    return Placement(trades.parts.tolist(), trades.counts.tolist())


class _Trades:
    def __init__(self, balancing: Balancing, placement: Placement, seed: int) -> None:
        self.draws = (xxhash.xxh3_64_intdigest(b"%d" % number, seed) for number in count())
        self.kinds, self.parts = np.array(balancing.kinds, np.int64), np.array(placement.parts, np.int64)
        self.counts = np.array(placement.counts, np.int64)
        shares = [share.as_integer_ratio() for share in balancing.shares]
        self.due: Ints = np.array(
            [[total * _SAMPLE * top // bottom for top, bottom in shares] for total in balancing.totals]
        )
        self.shares = balancing.shares
        self.products = 0

        # The tallies as a sparse matrix, kinds × columns.
        width = len(balancing.totals)
        cells = np.repeat(
            np.arange(len(balancing.tallies)) * width, [len(tally) for tally in balancing.tallies]
        )
        cells += np.fromiter(chain.from_iterable(balancing.tallies), np.int64, len(cells))
        cells, self.values = np.unique(cells, return_counts=True)
        self.starts = np.searchsorted(cells, np.arange(len(balancing.tallies) + 1) * width)
        self.columns = cells % width

        # The items that have each column.
        items, entries = self._entries(self.kinds)
        columns = self.columns[entries]
        bearers = np.bincount(columns, minlength=width)
        self.having = np.split(items[np.argsort(columns, kind="stable")], np.cumsum(bearers)[:-1])

        # A surplus is weighed in typical items, so that large groups' sizes do not drown a rare class.
        squares = np.zeros(width, np.int64)
        np.add.at(squares, columns, self.values[entries] ** 2)
        self.weights = np.maximum(_WEIGHT * bearers // np.maximum(squares, 1), 1)
        self.weights[-1] *= 2  # where either a class or the size must be rounded the long way, the class is
        self.uneven = (bearers > 0) & self._is_uneven(np.arange(width))

    def fill_empty_parts(self) -> None:
        """Give each empty part the smallest item that another can spare."""
        sizes = self._sizes(np.arange(len(self.kinds)))
        for part in np.flatnonzero(self.counts[-1] == 0).tolist():
            spare = np.flatnonzero(sizes < self.counts[-1][self.parts])
            if len(spare):
                self._move(int(spare[np.argmin(sizes[spare])]), part)

    def step(self) -> bool:
        """Try one trade, and tell whether it gained anything."""
        column = self._pick(np.flatnonzero(self.uneven))
        surplus = self._surplus(np.array([column]))[0]
        rich = self._pick(np.flatnonzero(surplus - surplus.min() > _SAMPLE))
        poor = self._pick(np.flatnonzero(surplus[rich] - surplus > _SAMPLE))
        givers = self._some(self.having[column], rich, GIVERS)
        takers = self._some(self.having[-1], poor, TAKERS)
        if not len(givers):
            return False

        # One more taker stands for no item at all, which makes the trade a plain move.
        columns, given, taken = self._dense(givers, takers)
        weights, surpluses = self.weights[columns], self._surplus(columns)
        lead = surpluses[:, rich] - surpluses[:, poor]
        shared = np.flatnonzero(given.any(axis=0))
        cost = (
            ((given * _SAMPLE - lead) * given @ weights)[:, None]
            + ((taken * _SAMPLE + lead) * taken @ weights)[None, :]
            - 2 * _SAMPLE * ((given * weights)[:, shared] @ taken[:, shared].T)
        )
        self.products += cost.size * len(shared) + 20 * (given.size + taken.size)
        place = np.searchsorted(columns, column)
        cost[given[:, [place]] <= taken[:, place]] = 1  # these do nothing for the column
        cost[self._sizes(givers) == self.counts[-1, rich], -1] = 1  # these would leave the part empty
        giver, taker = divmod(int(np.argmin(cost)), cost.shape[1])
        if cost[giver, taker] <= 0:
            self._move(int(givers[giver]), poor)
            if taker < len(takers):
                self._move(int(takers[taker]), rich)
        return bool(cost[giver, taker] < 0)

    def _some(self, items: Ints, part: int, most: int) -> Ints:
        """Items of different kinds in the part. They stand in seeded order, so any stretch is fair."""
        start, length = next(self.draws) % len(items), min(len(items), int(8 * most / self.shares[part]))
        stretch = items.take(np.arange(start, start + length), mode="wrap")
        stretch = stretch[self.parts[stretch] == part]
        _, firsts = np.unique(self.kinds[stretch], return_index=True)
        return np.asarray(stretch[np.sort(firsts)[:most]])

    def _dense(self, givers: Ints, takers: Ints) -> tuple[Ints, Ints, Ints]:
        """The columns that these items have, and their tallies there. The takers end with a row of 0."""
        rows, entries = self._entries(self.kinds[np.concatenate([givers, takers])])
        columns, places = np.unique(self.columns[entries], return_inverse=True)
        tallies = np.zeros((len(givers) + len(takers) + 1, len(columns)), np.int64)
        tallies[rows, places] = self.values[entries]
        return columns, tallies[: len(givers)], tallies[len(givers) :]

    def _entries(self, kinds: Ints) -> tuple[Ints, Ints]:
        """For each entry of these kinds in the sparse matrix: its place in `kinds`, and in the matrix."""
        lengths = self.starts[kinds + 1] - self.starts[kinds]
        rows = np.repeat(np.arange(len(kinds)), lengths)
        return rows, np.arange(len(rows)) + (self.starts[kinds + 1] - np.cumsum(lengths))[rows]

    def _move(self, item: int, part: int) -> None:
        entries = slice(self.starts[self.kinds[item]], self.starts[self.kinds[item] + 1])
        columns = self.columns[entries]
        self.counts[columns, self.parts[item]] -= self.values[entries]
        self.counts[columns, part] += self.values[entries]
        self.parts[item] = part
        self.uneven[columns] = self._is_uneven(columns)

    def _sizes(self, items: Ints) -> Ints:
        return self.values.take(self.starts[self.kinds[items] + 1] - 1)  # the size is the last column

    def _surplus(self, columns: Ints) -> Ints:
        return self.counts[columns] * _SAMPLE - self.due[columns]

    def _is_uneven(self, columns: Ints) -> NDArray[np.bool_]:
        """Whether a count is a whole sample off, and moving one would bring two parts closer."""
        surplus = self._surplus(columns)
        return np.asarray((np.abs(surplus).max(axis=1) >= _SAMPLE) & (np.ptp(surplus, axis=1) > _SAMPLE))

    def _pick(self, choices: Ints) -> int:
        return int(choices[next(self.draws) % len(choices)])
