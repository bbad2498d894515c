# cockpit fleet run until-green --arg test="npm test"
version: 1
name: until-green
description: Have an agent work on the code until the tests pass.

args:
  test: {required: true, description: The command line that runs the tests.}
  goal: {default: Make the failing tests pass.}

nodes:
  repair:
    type: loop
    max_iterations: 5
    until:
      # A value is always one word. `sh -c` makes a command line of this one, which is yours and not an agent's.
      run: sh -c {{args.test}}
    nodes:
      fix:
        approval: accept-edits
        session: continue
        prompt: |
          {{args.goal}}

          Cockpit runs `{{args.test}}` when you finish. Do not weaken or delete tests.
        followup_prompt: |
          The tests still fail. This is the end of their output:

          {{loop.previous.until.report}}
