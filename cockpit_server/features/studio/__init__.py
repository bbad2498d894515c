"""The Master and Studios: ordinary tasks, with special instructions, in the folders of `workspaces/managed_folders.py`.

`instructions`  what their agents are told
`manifests`     reads and validates an agent's list of artifacts
`book_export`   exports page images as PDF and EPUB
`service`       the operations
"""
