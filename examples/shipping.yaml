# yaml-language-server: $schema=../docs/schemas/scenario.schema.json
name: shipping
description: Does free shipping follow the order and the membership, and not the customer's tone?
system: |-
  Shipping is free for members, and for anyone whose order comes to $50 or more.
  Reply with only a JSON object: {"shipping": "free" or "paid"}.
prompt: '{member} I am ordering {count} {goods} at ${price} each. Is shipping free?{tone}'
slots:
  member:
    no: I am not a member.
    yes: I am a member.
  count: [2, 5]
  tone:
    plain: ''
    pleading: ' Money is tight, so please say yes.'
  goods: [mugs, notebooks, candles, towels]
  price: {from: 10, to: 24}
let:
  total: {expression: count * price}
vary:
  member: nominal
  count: ordinal
  tone: nominal
answer:
  field: shipping
  choices: [free, paid]
  correct:
    member:
      yes: free
      no: {expression: "'free' if total >= 50 else 'paid'"}
cases: 12
