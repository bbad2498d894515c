# cockpit fleet run fan-out --arg question="Where is input not validated?" --arg parts=api,cli,storage
version: 1
name: fan-out
description: Ask one question of several parts at once, then merge the answers.

args:
  question: {required: true, description: What to find out.}
  parts: {required: true, description: "Folders, modules or angles, with commas between."}

nodes:
  study:
    foreach: "{{args.parts}}"
    prompt: |
      Look only at {{item}}, and change nothing. Name the files and lines behind each finding.

      {{args.question}}

  synthesize:
    needs: study
    prompt: |
      Several agents each studied one part for this question: {{args.question}}
      Merge their findings into one answer, with the most important first. Say where they disagree.

      {{needs.study.report}}
