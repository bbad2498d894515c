"""The Typer app. A command turns its arguments into operations, and holds no rule.

A command returns an operation, whose result is printed. Or it is async, makes its calls through `invocation()`, and
returns what to print. Most commands run inside the server, so they reach the caller's files, input and folder only
through `invocation()`.

`families`       the commands themselves
`root`           joins the families into one app
`invocation`     one run of a command line: its caller, its input and its way to the server
`parsing`        strict parsing, with error codes for usage errors
`options`        arguments that several families share
`run`            runs a command line
`results`        results that commands build themselves
`output`         prints a result or an error, as JSON or through `pretty`
`pretty`         lays results out for a person at a terminal
`typer_private`  the few private parts of Typer that are needed
"""
