# cockpit fleet run tournament --arg goal="Make the search faster"
version: 1
name: tournament
description: Several agents solve one problem, each in a worktree of its own, and a judge picks the best.

args:
  goal: {required: true, description: The problem to solve.}
  styles:
    default: the smallest change, the clearest design, the best performance
    description: What each entrant aims for, with commas between.

nodes:
  entrant:
    foreach: "{{args.styles}}"
    workspace: isolated
    approval: accept-edits
    prompt: |
      {{args.goal}}

      Aim for {{item}}. End with a short account of your solution.

  judge:
    needs: entrant
    prompt: |
      Judge these solutions, and change nothing. The problem was: {{args.goal}}

      Their folders, in order: {{needs.entrant.directory}}
      Their tasks, in the same order: {{needs.entrant.task_id}}

      {{needs.entrant.report}}
    output_contract:
      type: object
      required: [winner, why]
      properties:
        winner: {type: string, description: "The id of the best entrant's task, for `cockpit task merge`."}
        why: {type: string}
