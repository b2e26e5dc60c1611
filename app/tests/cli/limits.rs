//! Senders cannot take the descriptors or the memory that the run itself needs.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    thread,
};

use super::{Folder, recovery::eventually};

/// A run with `--state` of one listener, whose events go to `out.jsonl`.
struct Limited {
    folder: Folder,
    child: Child,
    address: String,
}

impl Limited {
    fn start(kind: &str, limit: &str) -> Limited {
        let nodes = format!("  in: {{kind: {kind}, listen: 0}}\n  out: {{kind: file, from: in, path: out.jsonl}}\n");
        let folder = Folder::with(&[("p.yaml", &format!("weir: 1\nnodes:\n{nodes}")), ("said", "")]);
        let script =
            format!("ulimit {limit}; exec \"$0\" run p.yaml --threads 2 --state state --checkpoint-every 50ms 2>said");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_weir")]).current_dir(folder.0.path()).stdin(Stdio::null());
        let mut run = Limited { child: command.spawn().unwrap(), folder, address: String::new() };
        eventually(|| run.folder.read("said").split_once("listening on ").is_some_and(|(_, rest)| rest.contains('\n')));
        let said = run.folder.read("said");
        run.address = said.split("listening on ").nth(1).unwrap().split_whitespace().next().unwrap().to_owned();
        run
    }

    fn await_events(&mut self, count: usize) {
        eventually(|| {
            assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.folder.read("said"));
            self.folder.read("out.jsonl").lines().count() >= count
        });
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn senders_wait_when_descriptors_run_out_and_all_are_read_in_the_end() {
    let mut run = Limited::start("tcp", "-n 128");
    let mut senders: Vec<_> = (0..150).map(|_| TcpStream::connect(&run.address).unwrap()).collect();
    senders.iter_mut().for_each(|sender| sender.write_all(b"{\"a\":1}\n").unwrap());
    eventually(|| run.folder.read("said").contains("file descriptors are used up"));
    // The journal and the sink still work meanwhile.
    senders[0].write_all(b"{\"a\":2}\n").unwrap();
    eventually(|| run.folder.read("out.jsonl").contains(":2"));
    drop(senders);
    run.await_events(151);
}

#[test]
fn posts_that_would_grow_to_gigabytes_are_refused_within_one() {
    let mut run = Limited::start("http", "-d 1000000");
    let post = |body: &str| {
        let mut stream = TcpStream::connect(&run.address).unwrap();
        let mut status = String::new();
        write!(stream, "POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        BufReader::new(stream).read_line(&mut status).unwrap();
        status
    };
    let table = format!("{},{}\n{}", "a".repeat(3000), "b".repeat(3000), "1,2\n".repeat(100_000));
    thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(|| assert!(post(&table).contains(" 422 ")))));
    assert!(post("{\"a\":1}").contains(" 200 "));
    run.await_events(1);
}
