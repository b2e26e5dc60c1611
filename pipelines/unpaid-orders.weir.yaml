weir: 1
name: Unpaid orders
description: A reminder for each order that has no payment after ten minutes.
nodes:
  shop:
    kind: file
    path: data/shop.csv
    time: time
  unpaid:
    kind: pattern
    from: shop
    pattern: every a=Order -> (timer:interval(10m) and not Payment)
    type_field: type
    by: [order_id]
    emit: {order_id: a.order_id, customer: a.customer, amount: a.amount}
  reminders:
    kind: stdout
    from: unpaid
  owed:
    kind: chart
    from: unpaid
    type: bar
    x: customer
    y: amount
    title: Overdue, by customer
layout:
  shop: [0, 0]
  unpaid: [260, 0]
  reminders: [520, 0]
  owed: [520, 100]
notes:
  - text: No event sets this rule off, only the passing of time. Pause a run, select unpaid and press F6 to see the orders that are waiting.
    at: [0, 160]
    size: [460, 60]
