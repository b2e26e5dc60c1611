weir: 1
name: Money rings
description: Money that is passed from account to account until it is back where it began.
nodes:
  transfers:
    kind: file
    path: data/transfers.csv
    time: time
  first_hop:
    kind: map
    from: transfers
    emit: {origin: payer, holder: payee, amount: amount, hops: "1", route: "payer || ' > ' || payee"}
  paths:
    kind: delay
    from: [first_hop, returned.rest]
    for: 1s
  next_hop:
    kind: join
    from: {path: paths, next: transfers}
    where: next.payer = path.holder and next.amount between 0.95 * path.amount and path.amount and path.hops < 6
    between: [0s, 1h]
    emit:
      origin: path.origin
      holder: next.payee
      amount: next.amount
      hops: path.hops + 1
      route: path.route || ' > ' || next.payee
  returned:
    kind: route
    from: next_hop
    routes:
      ring: holder = origin
  rings:
    kind: stdout
    from: returned.ring
  sizes:
    kind: chart
    from: returned.ring
    type: bar
    x: route
    y: amount
    title: What came back
layout:
  transfers: [0, 110]
  first_hop: [240, 0]
  paths: [480, 0]
  next_hop: [720, 110]
  returned: [960, 110]
  rings: [1220, 60]
  sizes: [1220, 170]
notes:
  - text: A path that has not come back goes round through the delay, and waits an hour for its next hop. Ask why of a ring to see every transfer in it.
    at: [0, 270]
    size: [560, 60]
