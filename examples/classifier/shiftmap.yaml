# yaml-language-server: $schema=../../docs/schemas/suite.schema.json
dataset: tickets.csv
targets: # the first is the baseline
  - python:app.py:old,label=sim-old
  - python:app.py:new,label=sim-new
