weir_tests: 1
tests:
  money that comes back in three hops is a ring:
    given:
      transfers: |
        0s {"payer":"A","payee":"B","amount":1000.0}
        10m {"payer":"B","payee":"C","amount":980.0}
        20m {"payer":"C","payee":"A","amount":960.0}
    expect:
      rings: |
        20m {"origin":"A","holder":"A","amount":960.0,"hops":3,"route":"A > B > C > A"}

  but not if a hop comes too late:
    given:
      transfers: |
        0s {"payer":"A","payee":"B","amount":1000.0}
        10m {"payer":"B","payee":"C","amount":980.0}
        2h {"payer":"C","payee":"A","amount":960.0}
    expect:
      rings: []
