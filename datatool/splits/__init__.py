"""A part for each sample: balanced, with groups whole, and with old samples left where they are.

`dealing` joins the steps. `scheme` says which parts there are, `groups` what stays together and `strata`
what is balanced. `stratify` balances, by `greedy` and then `swaps`, and `review` looks the result over.
`file` and `lock` are the two forms on disk.
"""

from datatool.splits.dealing import deal
from datatool.splits.imbalance import balance

__all__ = ["balance", "deal"]
