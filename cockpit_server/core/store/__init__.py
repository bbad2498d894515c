"""SQLite, with one writer.

`database`  opens, checks and migrates the file
`store`     group commit
`damage`    sets aside the rows that cannot be read
`events`    the ordered event log
`feed`      fan-out that never waits for a reader
`files`     the few things that are kept as plain files
"""
