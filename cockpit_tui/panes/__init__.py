"""The parts of the main screen. A pane shows the session and keeps a cursor; `actions` does the rest.

`pane`             the base classes
`status_bars`      the header and the footer
`tasks`            the tree on the left
`requests`         the card of an approval or a question, in the centre, and their list under the tree
`asks`             open Asks, below that list
`talk`             the list of rooms at the bottom left, and the view of one room
`composer`         the field in which messages are typed
`completion_menu`  completes a command or a mention above the composer
`shell_output`     the output of commands that were typed after "!"
`notice_bar`       shows a notice, page or panel that waits to be opened
`centre`           the frame around the open task or room

The centre shows a room or one of these views:

`conversation`     a task's transcript; it shares its base class, in `history`, with the view of a room
`terminal`         a task's terminal
`diff`             a task's changes
`fleet`            the graph of a Run
`reader`           a page, a file or an Ask

Under the view are `banner`, with the task's status and to-do list, and `queue`, with its waiting messages.
"""
