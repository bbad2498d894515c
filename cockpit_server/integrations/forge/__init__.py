"""Issues and pull requests on GitHub, Gitea and Forgejo. Only `wiring` and `record` load while nobody uses them.

`wiring`     the operations; it loads `service` for the first of them
`service`    holds the parts below together
`starting`   a task from an issue or a pull request, and the owner's trust in a fork
`pushing`    committing, pushing, and opening a pull request
`watcher`    follows open pull requests, and decides what reaches the agent and what waits for the owner
`feedback`   one look at a pull request's checks and comments
`prompts`    how the forge's text is quoted for an agent
`record`     what is stored of a task's issue and pull request
`forges`     which forge a remote is on, and the login for it
`remotes`    a repository's remotes, as web addresses
`api`        the calls that the forges share; `github` and `gitea` have the rest
`rest`       HTTP: pages, ETags, rate limits and errors
"""
