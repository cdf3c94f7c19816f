# yaml-language-server: $schema=../../schemas/fly.schema.json
# A shorter training study with stronger assistance, for `hpckit fly --study fly.yaml`.
trials: 12
tutorial_seconds: 30
assistance: {share: 0.4}
protocol: {last_manual: 3}
explain: [self-confidence]

questionnaire:
  help:
    text: The automation helped me to learn.
    scale: 7
  device:
    text: What did you fly with?
    choices: [Keyboard, Gamepad]
