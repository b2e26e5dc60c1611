weir_tests: 1
tests:
  a customer who moves takes the open orders along:
    given:
      database: |
        0s {"source":{"table":"customers"},"op":"r","after":{"id":1,"region":"North"}}
        1m {"source":{"table":"orders"},"op":"c","after":{"id":7,"customer":1,"total":"19.90","status":"open"}}
        2m {"source":{"table":"customers"},"op":"u","after":{"id":1,"region":"West"}}
    expect:
      standing: |
        1m {"region":"North","waiting":1,"worth":19.90,"_change":1}
        2m {"region":"North","waiting":1,"worth":19.90,"_change":-1}
        2m {"region":"West","waiting":1,"worth":19.90,"_change":1}

  an order that has shipped does not count:
    given:
      database: |
        0s {"source":{"table":"customers"},"op":"r","after":{"id":1,"region":"North"}}
        1m {"source":{"table":"orders"},"op":"r","after":{"id":7,"customer":1,"total":"19.90","status":"shipped"}}
    expect:
      standing: []
