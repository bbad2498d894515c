"""The base widgets of panes and dialogs.

`lines`         widgets that draw their own lines, and only when something has changed
`text_field`    the one widget that a person types into
`prompt_field`  a text field for a prompt, with images, folded pastes and history
`secret_field`  a text field that hides a passphrase
`workers`       background workers that end with their widget
"""
