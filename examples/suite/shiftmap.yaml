# yaml-language-server: $schema=../../docs/schemas/suite.schema.json
dataset: qa.csv
target: python:app.py:answer,label=simulated app
prompt: prompt.txt
scorers:
  - {name: correct, type: auto}
  - {name: brief, type: length, max: 12, unit: words}
against: baseline.json
gate: true
