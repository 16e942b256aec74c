# yaml-language-server: $schema=../../docs/schemas/suite.schema.json
dataset: questions.csv
targets:
  - python:app.py:careful,label=simulated careful
  - python:app.py:eager,label=simulated eager
judge: python:app.py:judge,label=simulated judge # or a model, such as openai:gpt-4.1
criterion: faithful.txt
gate: true
