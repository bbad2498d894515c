"""Turns data into lines of cells. No text here is ever read as markup.

`theme`     the colours, and the named styles made of them
`painter`   lays out text, and removes control codes
`blocks`    pieces of a document that are small enough to lay out in one frame
`viewport`  a scrolling view that lays out only the visible blocks
`tables`    fits a table to any width
`wraps`     tells wrapped lines from new ones, for copying
`labels`    numbers, durations, errors and key hints as short text

The other modules each draw one kind of content:

`markdown`  Markdown
`pages`     HTML pages and shown files
`diffs`     file changes, and the rows of a review
`images`    image previews
`terminal`  a frame of a task's terminal
`entries`   the entries of a conversation
`origins`   messages that the person did not type
`requests`  approvals
`asks`      Asks, and the options of questions
`talk`      the messages of a room
`fleets`    the graph of a Run
`checks`    what a task's row says of its check
`forge`     a task's pull request
`status`    the state of a task or an account
"""
