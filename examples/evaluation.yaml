# shiftmap run examples/evaluation.yaml --gate
name: capitals
project: examples
model: sim:perfect          # a simulated model; --target openai:MODEL asks a real one
runs: 20
system: Answer with the name of the city alone.
prompts:
  - {id: australia, input: "What is the capital of Australia?", expected: Canberra}
  - {id: canada, input: "What is the capital of Canada?", expected: Ottawa}
  - {id: nigeria, input: "What is the capital of Nigeria?", expected: Abuja}
assertions:
  - {type: auto, name: correct}
  - {type: length, max: 5, unit: words}
  - {type: latency, max: 10}
  # With a judge, or with the `local` extra:
  # - {type: semantic, criterion: names a city, threshold: 0.75}
min_pass_rate: 0.8
