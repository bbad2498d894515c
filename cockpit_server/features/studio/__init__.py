"""The Master and Studios: ordinary tasks in the folders of `tasks/managed.py`, with instructions of their own.

`wording`     those instructions
`manifests`   an agent's list of its artifacts, checked
`books`       page images to PDF and EPUB
`service`     the operations
`wiring`      gives a task its instructions
"""
