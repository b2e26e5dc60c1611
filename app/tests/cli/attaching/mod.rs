//! Real runs that are watched, deployed to and asked about their past.

mod access;
mod answers;
mod deploying;
mod history;
mod serving;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use serde_json::Value;

use super::{Folder, recovery::eventually};

const START: u64 = 1_700_000_000_000;
const DEPLOY_TOKEN: &str = "made-up-deploy-token";
const READ_TOKEN: &str = "made-up-reading-token";

/// Sums each user's amounts over `size`, and alerts on a sum above `limit`.
fn sums(size: &str, limit: u32) -> String {
    format!(
        "weir: 1
nodes:
  orders: {{kind: file, path: orders.jsonl, follow: true, format: jsonl, time: t, time_format: epoch_ms, slack: 0s, idle: off}}
  sums: {{kind: window, from: orders, type: tumbling, size: {size}, by: [user], aggregate: {{total: sum(amount)}}}}
  big: {{kind: filter, from: sums, where: total > {limit}}}
  alerts: {{kind: file, from: big, path: alerts.jsonl}}
"
    )
}

/// There is one order a second, and the one with this number is on the line after it.
fn order(number: u64) -> String {
    format!(
        "{{\"t\":{},\"id\":{number},\"user\":\"u{}\",\"amount\":{}}}\n",
        START + number * 1000,
        number % 3,
        number * 7 % 11
    )
}

/// A `weir run`, which is killed when this is dropped.
struct Server<'a> {
    folder: &'a Folder,
    child: Child,
    said: PathBuf,
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Folder {
    fn spawn(&self, mut command: Command) -> Server<'_> {
        let said = tempfile::Builder::new().prefix("said").tempfile_in(self.0.path()).unwrap().keep().unwrap();
        command.env("WEIR_CONTROL_TOKEN", DEPLOY_TOKEN).env("WEIR_CONTROL_READ_TOKEN", READ_TOKEN);
        Server { folder: self, child: command.stderr(said.0).spawn().unwrap(), said: said.1 }
    }

    /// Runs `p.yaml` with the state folder `state`, and waits until it answers.
    fn serve(&self, flags: &str) -> Server<'_> {
        self.spawn(self.command(&format!("run p.yaml --state state --checkpoint-every 50ms {flags}"))).answering()
    }

    fn add_orders(&self, numbers: std::ops::Range<u64>) {
        let mut file = File::options().append(true).create(true).open(self.0.path().join("orders.jsonl")).unwrap();
        file.write_all(numbers.map(order).collect::<String>().as_bytes()).unwrap();
    }

    /// What a command that must succeed has printed.
    #[track_caller]
    fn printed(&self, arguments: &str) -> String {
        let (status, printed, said) = self.weir(arguments);
        assert_eq!(status, 0, "weir {arguments}: {printed}{said}");
        printed
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.printed(&format!("{arguments} --json"))).unwrap()
    }

    fn with_token(&self, token: &str, arguments: &str) -> (i32, String) {
        let output = self.command(arguments).env("WEIR_TOKEN", token).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }
}

impl Server<'_> {
    fn said(&self) -> String {
        fs::read_to_string(&self.said).unwrap()
    }

    fn answering(mut self) -> Self {
        eventually(|| {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.said());
            self.folder.weir("status state").0 == 0
        });
        self
    }

    /// The word that it has said after these.
    fn word_after(&self, words: &str) -> String {
        eventually(|| self.said().split_once(words).is_some_and(|(_, rest)| rest.contains('\n')));
        self.said().split_once(words).unwrap().1.split_whitespace().next().unwrap().to_owned()
    }

    /// Adds orders, and waits until all but the last, which is held back, have gone through.
    fn feed(&self, numbers: std::ops::Range<u64>) {
        self.folder.add_orders(numbers.clone());
        eventually(|| self.folder.json("status state")["events_read"].as_u64() >= Some(numbers.end - 1));
    }

    fn stop(mut self) {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
        assert_eq!(self.child.wait().unwrap().code(), Some(0), "{}", self.said());
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .filter(|path| path.is_file())
        .collect()
}

/// The lines of its source that an explanation goes back to.
fn lines_of(explanation: &Value) -> Vec<u64> {
    explanation["sources"].as_array().unwrap().iter().map(|source| source["line"].as_u64().unwrap()).collect()
}

/// The lines of the orders that an alert sums up, worked out from the alert alone.
fn lines_behind(alert: &Value) -> Vec<u64> {
    let second = |field: &str| {
        (weir_engine::parse_time(alert[field].as_str().unwrap()).unwrap() / 1_000_000 - START as i64 / 1000).max(0)
            as u64
    };
    (second("window_start")..second("window_end"))
        .filter(|number| alert["user"] == format!("u{}", number % 3))
        .map(|number| number + 1)
        .collect()
}
