"""From the text of a Fleet to its plan. Nothing here has an effect.

`document` reads the YAML, `grammar` says which keys there are, and `plan` makes the graph. `expressions`, `templates`
and `contracts` are the small languages inside it, and `references` checks what they name.
"""
