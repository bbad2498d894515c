"""What a person does with worktrees besides working in them.

`handlers`    serves the operations
`prune`       clears away what finished tasks have left
`moves`       follows a folder that was moved or renamed
"""
