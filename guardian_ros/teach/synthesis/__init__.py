"""Guardian's synthesis (Pacaud et al., arXiv 2512.01946): failures made from recorded successes.

Only `guardian synthesize` and the methods that train on a split use it.
"""
