"""Fleets: graphs of agents, gates and loops that run on ordinary tasks. A Run is one execution of a Fleet.

From a file to a Run
    `library`            finds and reads Fleet files; `examples/` holds Cockpit's own
    `language`           turns a file's text into a plan
    `planner`            turns a request into a Run, with the launch options of each agent node
State
    `record`             a Run's stored state
    `store`              all Runs, with their nodes and logs
    `values`             what templates and conditions read from a Run
    `views`              a Run as clients see it
Execution
    `scheduler`          decides what happens next, from the stored state alone
    `engine`             carries that out, with one job for each active node, and resets nodes to run again
    `agents`             the job of an agent node or a message node
    `gates`              the jobs of command gates and human gates
    `run_task`           the task that represents a Run
    `workspaces`         the folders and worktrees that nodes work in
Serving
    `service`            what jobs and handlers share
    `handlers`           the operations, and `wire_fleets`
    `permission_checks`  which Runs a task may change, and which commands a Run would execute
"""
