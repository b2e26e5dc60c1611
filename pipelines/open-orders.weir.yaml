weir: 1
name: Open orders
description: The value of open orders in each region, kept up to date from a database's changes.
nodes:
  database:
    kind: file
    path: data/changes.jsonl
    time: ts
  by_table:
    kind: route
    from: database
    routes:
      orders: source.table = 'orders'
      customers: source.table = 'customers'
  orders:
    kind: debezium
    from: by_table.orders
    key: [id]
    fields: {id: int, customer: int, total: decimal, status: string}
  customers:
    kind: debezium
    from: by_table.customers
    key: [id]
    fields: {id: int, region: string}
  regions:
    kind: sql
    from: {orders: orders, customers: customers}
    query: |
      select c.region, count(*) as waiting, sum(o.total) as worth
      from orders o join customers c on c.id = o.customer
      where o.status = 'open'
      group by c.region
      order by worth desc
  standing:
    kind: table
    from: regions
    title: Open orders
  worth:
    kind: chart
    from: regions
    type: bar
    x: region
    y: worth
    title: Worth of open orders
layout:
  database: [0, 50]
  by_table: [240, 50]
  orders: [500, 0]
  customers: [500, 110]
  regions: [760, 50]
  standing: [1020, 0]
  worth: [1020, 110]
notes:
  - text: When an order ships or a customer moves, the totals are corrected. Select regions and drag the clock to see its rows as they stood.
    at: [0, 230]
    size: [520, 60]
