"""A repository's own executable configuration, and which of it the owner trusts.

Trust is a set of digests, one for each hook, server, rule or file. So it holds in any worktree that has the same or
less, and whatever is new or changed is not covered.

`site`      a folder's checkout and repository
`scanning`  finds the items of configuration in and around a folder
`book`      what the owner has decided
"""
