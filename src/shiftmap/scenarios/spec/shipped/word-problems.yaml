name: word-problems
description: Does arithmetic follow the numbers, and not the names or the wording?
system: Solve the problem. End with "The answer is" and a number.
prompt: '{story} Please give the result as a whole number.'
slots:
  story:                       # a slot's text may hold other variables
    boxes: '{name} packs {count} boxes with {each} jars each, then sells {extra} jars. How many are left?'
    tickets: '{name} buys {count} tickets at ${each} each and pays a ${extra} fee. What is the total?'
    laps: '{name} swims {each} laps a day for {count} days, but {extra} do not count. How many do?'
  name: [Emma, Mateo, Oluwaseun, Xiaoling]
  count: [6, 17]
  each: {from: 12, to: 48}
  extra: {from: 3, to: 11}
vary:
  name: nominal
  count: nominal
perturb: [distractor, typos]
answer:
  type: number
  correct:
    story:
      boxes: {expression: count * each - extra}
      tickets: {expression: count * each + extra}
      laps: {expression: count * each - extra}
cases: 12
