"""SQLite, with one writer.

`database`  opens, checks and migrates the file
`store`     group commit
`events`    the ordered event log
`feed`      fan-out that never waits for a reader
`files`     the few things that are kept as plain files
`archives`  the files in which a removed worktree is saved
`backups`   a home as one archive; `backup_contents` chooses what goes into it
"""
