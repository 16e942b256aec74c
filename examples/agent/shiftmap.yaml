# yaml-language-server: $schema=../../docs/schemas/suite.schema.json
dataset: requests.jsonl
targets: # the first is the baseline
  - python:simulated.py:old,label=sim-old
  - python:simulated.py:new,label=sim-new
