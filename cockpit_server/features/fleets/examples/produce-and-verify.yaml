# cockpit fleet run produce-and-verify --arg goal="Add a --dry-run flag" --set review.verify.agent=codex
version: 1
name: produce-and-verify
description: One agent makes a change and another checks it, until it is approved. You have the last word.

args:
  goal: {required: true, description: The change to make.}

nodes:
  review:
    type: loop
    max_iterations: 3
    until: {when: needs.verify.approved}
    nodes:
      produce:
        approval: accept-edits
        session: continue
        prompt: "{{args.goal}}"
        followup_prompt: |
          A reviewer did not approve your change. Deal with this:

          {{loop.previous.verify.feedback}}

      verify:
        needs: produce
        prompt: |
          Review the work in this folder, and change nothing. Approve it only if it meets the goal.

          The goal: {{args.goal}}
          Changed files: {{needs.produce.files}}
        output_contract:
          type: object
          required: [approved, feedback]
          properties:
            approved: {type: boolean}
            feedback: {type: string}

  accept:
    type: gate
    gate: human
    needs: review
    ask: |
      The reviewer approved in round {{needs.review.iterations}}. Do you?

      {{needs.review.verify.feedback}}
