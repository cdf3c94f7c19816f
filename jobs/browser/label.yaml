# yaml-language-server: $schema=../../schemas/label.schema.json
# The two conditions of FARPLS, for `hpckit label --study label.yaml`.
title: Which robot did better?
instructions: |
  A robot carries the red can to its bin, in two attempts. Choose the one that you prefer, or call it a tie.

  Every answer is saved at once, and you can take a break whenever you like.

conditions: [farpls, baseline]
pairs: 105

questionnaire:
  effort:
    text: How demanding was it to compare the pairs?
    scale: 7
    ends: [Not at all, Extremely]
  confidence:
    text: I am sure of my answers.
    scale: 7
  robots:
    text: Have you worked with robots?
    choices: ["Yes", "No"]
  remarks:
    text: What did you look for?
