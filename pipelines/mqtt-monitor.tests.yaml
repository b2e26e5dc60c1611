weir_tests: 1
tests:
  a sensor that hovers at the limit raises one alarm, which then clears:
    given:
      messages: |
        0s {"topic":"sensors/attic","temperature":30.0}
        1s {"topic":"sensors/attic","temperature":30.5}
        2s {"topic":"sensors/attic","temperature":29.5}
        3s {"topic":"sensors/attic","temperature":30.5}
        4s {"topic":"sensors/attic","temperature":27.5}
    until: 5s
    expect:
      alerts: |
        1s {"sensor":"attic","temperature":30.5,"status":"raised"}
        4s {"sensor":"attic","temperature":27.5,"status":"cleared"}

  thirty seconds of silence raise an alert, and twenty-nine do not:
    given:
      messages: |
        0s  {"topic":"sensors/attic","temperature":21.5}
        0s  {"topic":"sensors/cellar","temperature":12.5}
        29s {"topic":"sensors/cellar","temperature":12.5}
    until: 40s
    expect:
      alerts: |
        30s {"sensor":"attic","temperature":21.5,"status":"stale"}
