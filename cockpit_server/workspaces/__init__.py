"""The folders in which tasks work, and everything that Cockpit does with git. Nothing here knows about tasks.

Folders
    `projects`              named groups of folders
    `managed_folders`       the folders of the Master and of Studios
    `agent_configuration`   finds the configuration that agents would load from a folder
    `trusted_folders`       which of that configuration the owner trusts
    `project_commands`      the slash commands and skills that a project defines
Running git
    `git`                   runs git without hooks or prompts
    `isolated_git`          reads a checkout without running any program that its repository names
    `user_git`              runs it as the user would, with hooks and signing
Worktrees
    `worktrees`             makes, removes and restores them
    `start_points`          where a new one's branch begins
    `manifests`             what Cockpit remembers about each
    `prefixes`              how files are named when a task has one in each of several repositories
    `placement`             moves one into and out of its folder, so that a crash leaves it whole or absent
    `archives`              saves what git would lose when one is removed
    `rebuildable`           the folders that need no saving, unless they were edited
    `pruning`               whether an archive and a branch hold any work
    `setup_files`           copies files such as `.env` into a new one
Checkpoints
    `checkpoints`           keeps a checkout's files as they were at one moment
    `restoring`             puts versions of files back
Comparing and merging
    `diffs`                 what has changed in a checkout
    `conflicts`             whether two sets of changes conflict
    `combining`             merges the work of several worktrees in memory
    `submodules`            the work inside submodules
    `commits`               makes a commit of what is uncommitted
    `merges`                lands a worktree's work on a branch
    `moves`                 moves a branch with its checkout, wholly or not at all
    `staging`               exchanges a checkout's files by renames
"""
