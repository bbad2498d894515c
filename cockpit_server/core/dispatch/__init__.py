"""From a transport to a handler.

`callers`     who calls, and the tokens that prove it
`handlers`    how a module declares its handlers
`dispatcher`  checks the caller, runs the handler, and answers once the change is on disk
`background`  work that outlives the call that began it
"""
