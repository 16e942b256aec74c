# The tools of a shop's support agent. shiftmap offers them to a model, and never runs one.
- name: get_order
  description: Look up an order's price, and how many days ago it arrived.
  parameters:
    type: object
    properties:
      order_id: {type: string}
    required: [order_id]
- name: refund
  description: Refund an order that arrived at most 30 days ago.
  parameters:
    type: object
    properties:
      order_id: {type: string}
      amount: {type: number, description: In dollars.}
    required: [order_id, amount]
- name: escalate
  description: Hand a request for a later refund to a person.
  parameters:
    type: object
    properties:
      order_id: {type: string}
    required: [order_id]
