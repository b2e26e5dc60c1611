//! A run that its test drives itself, and so can stop, crash or edit at a moment of its choice.

use std::path::Path;

use weir_node::SendingReport;

use super::{
    http::{body, serving},
    *,
};

pub struct Driven {
    pub run: Supervisor,
    warnings: Vec<String>,
}

impl Driven {
    pub fn start(case: &Case) -> Driven {
        Driven::with(case, None)
    }

    /// As with `--state`, with a checkpoint whenever one may be taken.
    pub fn durable(case: &Case, state: &Path) -> Driven {
        Driven::with(case, Some(wait_for(|| "the folder".to_owned(), || StateFolder::claim(state).unwrap())))
    }

    fn with(case: &Case, state: Option<StateFolder>) -> Driven {
        let mut options = SupervisorOptions::default();
        options.state = state;
        options.checkpoint_every = Some(Duration::ZERO);
        options.run.threads = Some(1);
        options.run.batch_size = Some(2000);
        Driven { run: Supervisor::start(&case.pipeline(), options).unwrap(), warnings: Vec::new() }
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Driven) -> bool) {
        let began = Instant::now();
        while !holds(self) {
            self.run.advance().unwrap();
            assert!(began.elapsed() < Duration::from_secs(120), "waited in vain for {what}: {}", self.warnings());
        }
    }

    /// Runs to the end, or to a failure.
    pub fn finish(&mut self) -> Result<(), String> {
        while self.run.advance().map_err(|error| error.to_string())? == Status::Running {}
        Ok(())
    }

    /// All so far, one a line.
    pub fn warnings(&mut self) -> String {
        let warning = |notice| if let Notice::Warning(text) = notice { Some(text) } else { None };
        self.warnings.extend(self.run.take_notices().into_iter().filter_map(warning));
        self.warnings.join("\n")
    }

    /// The figures of the sink `out`.
    pub fn sending(&self) -> SendingReport {
        self.run.report().nodes.into_iter().find(|node| node.id == "out").and_then(|node| node.sending).unwrap()
    }

    /// The events that `out` has put in its default rejects.
    pub fn rejects(&self) -> Vec<Value> {
        self.sending().default_rejects.map(|file| objects_in(&file)).unwrap_or_default()
    }
}

pub fn objects_in(file: &Path) -> Vec<Value> {
    std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A web server that keeps the events that it takes.
pub struct Hook {
    pub url: String,
    pub requests: Arc<Mutex<Vec<String>>>,
    /// What it answers to everything, while it is failing.
    outage: Arc<Mutex<Option<&'static str>>>,
    taken: Arc<Mutex<Vec<Value>>>,
}

impl Hook {
    /// `refusal` may give a status for a request.
    pub fn refusing(refusal: impl Fn(&str) -> Option<&'static str> + Send + 'static) -> Hook {
        let outage = Arc::new(Mutex::new(None));
        let taken = Arc::new(Mutex::new(Vec::new()));
        let own_outage = outage.clone();
        let own_taken = taken.clone();
        let (url, requests) = serving(move |_, request| {
            let status: Option<&str> = own_outage.lock().unwrap().or_else(|| refusal(request));
            if status.is_none() {
                own_taken.lock().unwrap().extend(body(request).lines().map(|line| line.parse::<Value>().unwrap()));
            }
            status.unwrap_or("200 OK").to_owned()
        });
        Hook { url, requests, outage, taken }
    }

    pub fn failing(status: &'static str) -> Hook {
        let hook = Hook::refusing(|_| None);
        *hook.outage.lock().unwrap() = Some(status);
        hook
    }

    pub fn recover(&self) {
        *self.outage.lock().unwrap() = None;
    }

    pub fn tries(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    pub fn taken(&self) -> Vec<Value> {
        self.taken.lock().unwrap().clone()
    }

    pub fn values(&self) -> Vec<i64> {
        self.taken.lock().unwrap().iter().map(|event| event["v"].as_i64().unwrap()).collect()
    }
}
