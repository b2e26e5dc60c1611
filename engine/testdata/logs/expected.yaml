# What each file here holds: its format, some fields of each event in the order of time, and the lines that go to
# `errors`. `at` is the event's time, and `time` is the setting of that name.

alb.log:
  format: elb
  events:
    - {at: "2024-03-15T14:30:01.186641Z", type: "https", client: "192.0.2.1", client_port: 2817, target_seconds: 0.048, status: 200, bytes: 366, path: "/cart?id=1", user_agent: "Mozilla/5.0 (X11; Linux)", domain: "shop.example", actions: "forward", connection_id: "TID_1234"}
    - {at: "2024-03-15T14:30:02Z", client: "2001:db8::1", target: null, target_seconds: null, status: 503, target_status: null, method: "POST"}

classic-elb.log:
  format: elb
  events:
    - {at: "2024-03-15T14:30:01.945958Z", balancer: "shop", path: "/", status: 200}
    - {at: "2024-03-15T14:30:02.945958Z", method: null, url: null, status: null, bytes: 305}

haproxy.log:
  format: haproxy
  events:
    - {at: "2024-03-15T14:30:01.655Z", client: "192.0.2.1", backend: "static", server: "srv1", response_ms: 69, total_ms: 109, status: 200, headers: "{shop.example} {}", path: "/index.html", host: "lb1"}
    - {at: "2024-03-15T14:30:02.100Z", request_ms: null, total_ms: 8490, termination: "cR--", retries: 1, bytes: 212}
    - {at: "2024-03-15T14:30:03Z", client: null, message: "Server static/srv1 is DOWN, reason: Layer4 timeout"}
    - {at: "2024-03-15T14:30:04.443Z", connect_ms: 3, total_ms: 5007, status: null, bytes: 212, retries: 3}

envoy.log:
  format: envoy
  events:
    - {at: "2024-03-15T14:30:01.310Z", method: "POST", status: 204, received_bytes: 154, total_ms: 226, upstream_ms: 100, authority: "locations"}
    - {at: "2024-03-15T14:30:02.409Z", flags: "UF", details: "upstream_reset", bytes: 135, upstream_ms: null, upstream: "10.44.1.27:80"}

vhost-access.log:
  format: access_log
  events:
    - {at: "2024-03-15T14:30:01Z", virtual_host: "shop.example:443", client: "192.0.2.1"}
    - {at: "2024-03-15T14:30:02Z", client: "192.0.2.7", forwarded_for: "192.0.2.7, 192.0.2.200"}
    - {at: "2024-03-15T14:30:03Z", client: "192.0.2.9", user: "ann lee"}
    - {at: "2024-03-15T14:30:04Z", virtual_host: "shop.example", client: "2001:db8::2", user: "bob", extra: "0.003"}
    - {at: "2024-03-15T14:30:05Z", client: "proxy.example", identity: "ident", user: "cyd"}

cassandra.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123Z", level: "INFO", message: "Daemon.java:42 - step 1"}
    - {at: "2024-03-15T14:30:02.123Z", level: "WARN", message: "Gossiper.java:7 - step 2\njava.lang.IllegalStateException: lease ended 2024-03-15 14:29:00\n\tat a.B.c(B.java:1)"}
    - {at: "2024-03-15T14:30:03.123Z"}

klog.log:
  format: log
  errors: [1]
  events:
    - {at: "2001-03-15T14:30:01Z", level: "INFO", logger: "main.go:5", thread: 1, message: "started, at last"}
    - {at: "2001-03-15T14:30:02.500Z", level: "ERROR", thread: 17}
    - {at: "2001-03-15T14:30:03Z", level: "WARNING"}

env-logger.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", level: "ERROR", logger: "shop::db", message: "no connection"}
    - {at: "2024-03-15T14:30:02Z", level: "INFO", message: "retrying"}

python.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.001Z", level: "INFO"}
    - {at: "2024-03-15T14:30:02.002Z", level: "ERROR"}
    - {at: "2024-03-15T14:30:03.003Z"}

django.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.100Z", level: "INFO", message: "basehttp served /"}
    - {at: "2024-03-15T14:30:02.100Z", level: "WARNING", message: "Not Found: /x"}

spring.log:
  format: log
  errors: [1]
  events:
    - {at: "2024-03-15T14:30:01.123Z", level: "INFO"}
    - {at: "2024-03-15T14:30:02.123Z", level: "ERROR", time: "2024-03-15T15:30:02.123+01:00"}

java-util.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", level: "INFO"}
    - {at: "2024-03-15T14:30:02Z", level: "SEVERE"}

go.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", message: "listening on :8080"}
    - {at: "2024-03-15T14:30:02.250Z"}

zap.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", level: "info"}
    - {at: "2024-03-15T14:30:02Z", level: "error"}

rails-production.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123456Z", level: "INFO", pid: 4242}
    - {at: "2024-03-15T14:30:02Z", level: "FATAL", message: "[ab12] ActionController::RoutingError"}

rails-development.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z"}
    - {at: "2024-03-15T14:30:02Z", message: "Started POST \"/cart\" for 192.0.2.1 at 2024-03-15 15:30:02 +0100\nCompleted 302 Found in 9ms"}

postgresql.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123Z", level: "LOG"}
    - {at: "2024-03-15T14:30:02.123Z", level: "ERROR"}
    - {at: "2024-03-15T14:30:02.124Z", level: "STATEMENT"}

mysql.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123456Z", level: "System"}
    - {at: "2024-03-15T14:30:02.123456Z", level: "Warning"}

mysql-slow.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z"}
    - {at: "2024-03-15T14:30:02Z"}

redis.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123Z", level: "warning", pid: 1}
    - {at: "2024-03-15T14:30:02.123Z", level: "notice", message: "Ready to accept connections"}

nginx-error.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", level: "error"}
    - {at: "2024-03-15T14:30:02Z", level: "warn"}

apache-error.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123456Z", level: "error"}
    - {at: "2024-03-15T14:30:02Z", level: "notice"}

logcat.txt:
  format: log
  errors: [1]
  events:
    - {at: "2001-03-15T14:30:01.811Z", level: "DEBUG", logger: "WindowManager", pid: 1702, thread: 2395, message: "shown: true"}
    - {at: "2001-03-15T14:30:02Z", level: "WARNING", logger: "Wifi", message: "weak signal"}

serilog.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123Z", level: "INF", message: "Started"}
    - {at: "2024-03-15T14:30:02.123Z", level: "ERR"}

hdfs.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", level: "INFO"}
    - {at: "2024-03-15T14:30:02Z", level: "WARN"}

windows-cbs.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", level: "Info"}
    - {at: "2024-03-15T14:30:02Z", level: "Error"}

bars.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.606Z"}
    - {at: "2024-03-15T14:30:02.615Z"}

proxy-client.log:
  format: log
  events:
    - {at: "2001-03-15T14:30:01Z"}
    - {at: "2001-03-15T14:30:02Z"}

grep-of-files.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.008Z", level: "INFO"}
    - {at: "2024-03-15T14:30:02.008Z", level: "WARNING"}

time-last.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z", message: "backup of /home finished at 2024-03-15 14:30:01"}
    - {at: "2024-03-15T14:30:02Z"}

squid.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.779Z"}
    - {at: "2024-03-15T14:30:02.001Z"}

cluster.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01Z"}
    - {at: "2024-03-15T14:30:02Z"}
    - {at: "2024-03-15T14:30:03Z"}

untimed-levels.log:
  format: lines
  events:
    - {line: "WARNING:root:slow, retrying"}
    - {line: "ERROR:root:gave up, sorry"}
    - {line: "WARNING:root:slow, retrying"}

cri.log:
  format: cri
  events:
    - {at: "2024-03-15T14:30:01Z", stream: "stdout", message: "a long, cut in pieces"}
    - {at: "2024-03-15T14:30:01.500Z", stream: "stderr", message: "oops"}
    - {at: "2024-03-15T14:30:02Z", message: "  indented"}
    - {at: "2024-03-15T14:30:03Z", message: ""}

docker-json.log:
  format: docker
  events:
    - {at: "2024-03-15T14:30:01Z", message: "started", log: "started\n"}
    - {at: "2024-03-15T14:30:02Z", stream: "stderr", message: "a \"long\" line"}

compose.log:
  format: compose
  errors: [1]
  events:
    - {at: "2024-03-15T14:30:01Z", container: "db-1", level: "LOG"}
    - {at: "2024-03-15T14:30:02Z", container: "web-1", level: "ERROR", message: "failed\n  at pay (pay.js:3)"}
    - {at: "2024-03-15T14:30:02Z", container: "cache", time: null, message: "no time here"}
    - {at: "2024-03-15T14:30:03Z", message: "{\"at\":\"2024-03-15T14:30:03Z\",\"msg\":\"ok\"}"}

cisco.log:
  format: syslog
  events:
    - {at: "2001-03-15T14:30:01.272Z", sequence: 585, app: "%SYS-5-CONFIG_I", message: "Configured from console", severity: "notice"}
    - {at: "2001-03-15T14:30:02Z", host: "core1", sequence: 123, severity: "err"}
    - {at: "2001-03-15T14:30:03Z", severity: "warning"}
    - {at: "2001-03-15T14:30:04Z", host: "fw1", app: "%ASA-6-302013"}
    - {at: "2001-03-15T14:30:04Z", time: null, host: "switch1", app: "net", message: "port 3 up"}

fortinet.log:
  format: syslog
  events:
    - {at: "2024-03-15T14:30:01Z", host: "fw one", severity: "notice"}
    - {at: "2024-03-15T14:30:02Z", message: "date=2024-03-15 time=14:30:02 devname=fw2 action=accept"}

untimed-syslog.log:
  format: syslog
  events:
    - {host: "switch1", severity: "info"}
    - {host: null, message: "fan failed", severity: "err"}

metrics.lp:
  format: influx
  errors: [4]
  events:
    - {at: "2024-03-15T14:30:01Z", measurement: "cpu", host: "a b", usage: 0.1, n: 1, ok: true}
    - {at: "2024-03-15T14:30:02Z", path: "C:\\ \"x\", y", host: "a", host_1: 2.0, big: 18446744073709551615}

logfmt.log:
  format: logfmt
  time: ts
  events:
    - {at: "2024-03-15T14:30:01Z", commit: "12e45678"}
    - {at: "2024-03-15T14:30:02Z", took: 0.00001}

python.jsonl:
  format: jsonl
  time: t
  errors: [3]
  events:
    - {at: "2024-03-15T14:30:01Z", loss: null, note: "NaN, \" :NaN"}
    - {at: "2024-03-15T14:30:02Z", steps: [null, 1]}

banner-then-json.log:
  format: jsonl
  time: t
  errors: [1, 2]
  events:
    - {at: "2024-03-15T14:30:01Z"}
    - {at: "2024-03-15T14:30:02Z"}

grouped.json:
  format: json
  time: t
  events:
    - {at: "2024-03-15T14:30:01Z", list: "logins"}
    - {at: "2024-03-15T14:30:02Z", list: "logouts"}
    - {at: "2024-03-15T14:30:03Z", list: "logins"}

answer.json:
  format: json
  time: t
  events:
    - {at: "2024-03-15T14:30:01Z", v: 1, list: null}

export.txt:
  format: csv
  time: time
  events:
    - {at: "2024-03-15T14:30:01Z", note: "two\nlines"}
    - {at: "2024-03-15T14:30:02Z", level: "WARN"}

celery.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.123Z", level: "INFO", message: "Task add received", logger: null}
    - {at: "2024-03-15T14:30:02.123Z", level: "WARNING"}

level-and-epoch.log:
  format: log
  events:
    - {at: "2024-03-15T14:30:01.5Z", level: "INFO", message: "node up"}
    - {at: "2024-03-15T14:30:02.5Z", level: "WARN"}

stray-separators.csv:
  format: csv
  events:
    - {CO: 2.6, column_5: null}
    - {CO: 2.0}
