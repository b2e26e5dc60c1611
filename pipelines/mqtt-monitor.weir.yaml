weir: 1
name: MQTT monitor
description: Watches live sensors on your own broker, and says when one runs hot or falls silent.
params:
  broker: 127.0.0.1:1883
nodes:
  messages:
    kind: mqtt
    broker: ${broker}
    topic: sensors/+
    topic_field: topic
    fields: {temperature: float}
  readings:
    kind: map
    from: messages
    emit:
      sensor: split_part(topic, '/', 2)
      temperature: temperature
  too_hot_or_silent:
    kind: alarm
    from: readings
    by: [sensor]
    raise: temperature > 30
    clear: temperature < 28
    stale: 30s
  alerts:
    kind: stdout
    from: too_hot_or_silent
  temperatures:
    kind: chart
    from: readings
    y: temperature
    by: [sensor]
    title: Temperature, in °C
layout:
  messages: [0, 140]
  readings: [260, 140]
  too_hot_or_silent: [520, 60]
  temperatures: [520, 260]
  alerts: [780, 60]
notes:
  - text: |-
      Start a broker on this machine, press Play, and send a reading:
      mosquitto_pub -t sensors/attic -m '{"temperature": 35}'
    at: [0, 0]
    size: [460, 60]
  - text: The alarm is raised above 30 °C and cleared below 28 °C, so a sensor that hovers at the limit gives one alert.
    at: [0, 300]
    size: [460, 60]
