"""Search in all conversations, Asks and rooms, with SQLite's FTS5.

`words`      text as the index holds it, and a person's words as a query
`documents`  what is searched in an entry, an Ask or a room's message
`index`      keeps the index up with the store, and looks things up in it
`handlers`   the operation
"""
