"""Turns the text of a Fleet file into a plan. Nothing here has a side effect.

`document`     reads the YAML, and remembers the line of each value
`grammar`      the keys that a file may have
`expressions`  conditions and templates
`contracts`    the JSON Schemas that nodes' results must meet
`plan`         the graph of steps, and the check of its references
"""
