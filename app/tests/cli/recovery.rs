use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use super::Folder;

const BUSY: &str = "weir: 1
nodes:
  orders: {kind: file, path: orders.jsonl, follow: true, format: jsonl, time: t, time_format: epoch_ms, slack: 20ms, idle: off}
  payments: {kind: file, path: payments.jsonl, time: t, time_format: epoch_ms}
  sums: {kind: window, from: orders, type: hopping, size: 200ms, every: 50ms, by: [user], aggregate: {total: sum(amount)}}
  paid:
    kind: join
    from: {o: orders, p: payments}
    where: o.id = p.id
    between: [0s, 100ms]
    type: left
    emit: {order: o.id, paid: p.t}
  rising:
    kind: pattern
    from: {Order: orders}
    by: [user]
    pattern: every a=Order -> b=Order(amount > a.amount)
    within: 300ms
    emit: {first: a.id, second: b.id}
  out: {kind: file, from: [sums, paid, rising], path: out.jsonl}
  rows: {kind: sqlite, from: rising, path: out.db, table: rising}
";

const COUNT: &str = "weir: 1
nodes:
  in: {kind: stdin}
  count: {kind: window, from: in, type: global, aggregate: {n: count(*)}}
  print: {kind: stdout, from: count}
";

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened");
        sleep(Duration::from_millis(1));
    }
}

fn terminate(child: &mut Child) -> Option<i32> {
    // Waiting would close it, and that is the end of the input rather than a stop.
    let _open_input = child.stdin.take();
    assert!(std::process::Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    child.wait().unwrap().code()
}

impl Folder {
    fn append(&self, name: &str, text: &str) {
        let mut file = std::fs::File::options().append(true).open(self.0.path().join(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Starts `weir`, and waits until it has said something with these words in it.
    fn start(&self, arguments: &str, words: &str) -> Child {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = String::new();
        let mut stderr = BufReader::new(child.stderr.as_mut().unwrap());
        while !said.contains(words) {
            assert!(stderr.read_line(&mut said).unwrap() > 0, "{said}");
        }
        child
    }

    /// What `BUSY` has written, once it has seen the last order.
    fn results(&self) -> (String, Vec<(i64, i64)>) {
        let mut child = self.start("run p.yaml --state state", "");
        eventually(|| {
            std::fs::read_to_string(self.0.path().join("out.jsonl")).is_ok_and(|text| text.contains("\"order\":-1"))
        });
        assert_eq!(terminate(&mut child), Some(0));
        let database = rusqlite::Connection::open(self.0.path().join("out.db")).unwrap();
        let mut query = database.prepare("select first, second from rising order by rowid").unwrap();
        let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
        (self.read("out.jsonl"), rows.map(Result::unwrap).collect())
    }
}

#[test]
fn a_hundred_kills_change_no_byte() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut orders = Vec::new();
    let mut payments = String::new();
    for id in 0..4000 {
        let time = 1000 + id * 10 + random.i64(0..20);
        let user = random.u8(0..9);
        let amount = random.u8(..);
        orders.push(format!("{{\"t\":{time},\"id\":{id},\"user\":{user},\"amount\":{amount}.1}}\n"));
        payments += &format!("{{\"t\":{},\"id\":{id}}}\n", time + random.i64(0..150));
    }
    let last = "{\"t\":100000,\"id\":-1}\n{\"t\":200000,\"id\":-2}\n";
    let all = orders.concat() + last;
    let expected = Folder::with(&[("p.yaml", BUSY), ("orders.jsonl", &all), ("payments.jsonl", &payments)]).results();
    assert!(expected.0.lines().count() > 10_000 && expected.1.len() > 1000);

    let folder = Folder::with(&[("p.yaml", BUSY), ("orders.jsonl", ""), ("payments.jsonl", &payments)]);
    let written = || std::fs::metadata(folder.0.path().join("out.jsonl")).map_or(0, |found| found.len());
    let mut most_written = 0;
    for round in orders.chunks(40) {
        // Checkpoints follow one another as closely as they can, so that kills fall inside them and inside commits.
        let flags = format!("--threads {} --batch-size {} --checkpoint-every 1ms", random.u8(1..5), random.u8(1..40));
        let mut child = folder.start(&format!("run p.yaml --state state {flags}"), "");
        let (first, second) = round.split_at(20);
        folder.append("orders.jsonl", &first.concat());
        // One run in five is killed while it starts, and the others once they have got further than any before.
        if random.u8(0..5) > 0 {
            eventually(|| written() > most_written || child.try_wait().unwrap().is_some());
        }
        for piece in second.concat().as_bytes().chunks(300) {
            folder.append("orders.jsonl", std::str::from_utf8(piece).unwrap());
            sleep(Duration::from_micros(random.u64(0..15_000)));
        }
        assert!(child.try_wait().unwrap().is_none(), "it ended by itself");
        child.kill().unwrap();
        child.wait().unwrap();
        most_written = most_written.max(written());
    }
    folder.append("orders.jsonl", last);
    assert!(folder.results() == expected);
}

fn ask(child: &mut Child) -> String {
    child.stdin.as_mut().unwrap().write_all(b"{}\n").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn a_standby_takes_over_where_a_stopped_run_left_off() {
    let folder = Folder::with(&[("p.yaml", COUNT)]);
    let mut first = folder.start("run p.yaml --state state --record recording", "");
    assert_eq!([ask(&mut first), ask(&mut first)], [r#"{"n":1}"#, r#"{"n":2}"#]);
    let (status, _, said) = folder.weir("run p.yaml --state state");
    assert!(status == 1 && said.contains("another run is using state"), "{said}");

    let mut second = folder.start("run p.yaml --state state --record recording --standby", "Standing by");
    assert_eq!(terminate(&mut first), Some(0));
    assert_eq!(ask(&mut second), r#"{"n":3}"#);
    assert_eq!(terminate(&mut second), Some(0));

    for arguments in ["run --replay recording", "run p.yaml --replay recording --threads 1 --batch-size 1"] {
        let (status, printed, _) = folder.weir(arguments);
        assert_eq!((status, printed.as_str()), (0, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n"));
    }
    assert!(folder.weir("explain recording/pipeline.weir.yaml --node print --event 3").1.contains("line 2"));
    assert!(folder.weir("run p.yaml --record recording").2.contains("the recording of another run"));
    assert!(folder.weir("run p.yaml --replay state").2.contains("not a recording"));
}

#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_run_and_it_goes_on_once_there_is_room() {
    let pipeline =
        "weir: 1\nnodes:\n  made: {kind: generator, count: 20000}\n  out: {kind: file, from: made, path: out.jsonl}\n";
    let [steady, cramped] = [(); 2].map(|()| Folder::with(&[("p.yaml", pipeline)]));
    steady.weir("run p.yaml");
    // A limit on the size of files fails a write half way, as a full disk does.
    let script =
        "trap '' XFSZ; ulimit -f 400; exec \"$0\" run p.yaml --state state --batch-size 100 --checkpoint-every 1ms";
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", script, env!("CARGO_BIN_EXE_weir")]).current_dir(cramped.0.path()).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains("error: ") && said.contains("cannot write"), "{said}");
    assert_eq!(cramped.weir("run p.yaml --state state").0, 0);
    assert!(cramped.read("out.jsonl") == steady.read("out.jsonl"));
}
