"""Sums things up for a person who comes back.

`news`      what finished, failed or is waiting
`handlers`  the operations: that digest, and what was spent
"""
