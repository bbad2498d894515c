"""Boxes that open over the main screen and take all keys until they close.

The general kinds:

`dialog`        the base class, through which an action waits for an answer
`chooser`       picks one item from a list
`form`          fields whose contents survive an error
`text_dialog`   scrolling text, such as the help or a list of facts

The particular dialogs:

`search`        the palette and the search of conversations
`new_task`      starts a task
`folder_trust`  asks whether to trust a folder's configuration
`worktrees`     the base and the local settings of a new worktree, and what a prune would clear
`comment`       writes a comment on a diff
`reason`        says why a request is denied, or what to change in a plan
`rewind`        shows what a rewind would change, and asks what is to go back
`landing`       shows what a commit or a merge would take, and why it was refused
`check`         follows a task's check, and shows why it failed
`forge`         opens a pull request, and shows one with its feedback
`rules`         drafts a rule, or decides identical requests together
`crew`          creates a Crew or edits its settings
`crew_discord`  connects a Crew to Discord
`autoruns`      lists and edits Autoruns
`artifacts`     lists and previews Studio artifacts
`usage`         charts tokens and cost
`settings`      edits settings and keys
"""
