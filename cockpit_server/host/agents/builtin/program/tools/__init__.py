"""What each tool does. A call is first prepared, which changes nothing, and is run only once it may be.

`base`      what they have in common
`reading`   read, grep, find and ls
`editing`   edit and write
`shell`     bash
`question`  asks the person
`cockpit`   the tools of Cockpit's MCP server
"""
