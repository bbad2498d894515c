"""What a person may want to type next.

`paths`     a folder's paths, and those among them that are most like some text
`handlers`  the operations: files, and earlier prompts
"""
