"""Features that connect Cockpit to another system. None of them uses another.

`browser`  Chromium, with a separate profile for each browser identity
`discord`  Crews in Discord, and Asks that are answered from there
`forge`    issues and pull requests on GitHub, Gitea and Forgejo
`panes`    panes in tmux and HerdR
`remote`   other machines that run Cockpit
"""
