//! What a long run has to tell whoever watches it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use weir_node::LinkStatus;

use crate::{document::Problem, runtime::Run};

/// A source is named if it holds others back at two looks that are this far apart.
const LAGGARD_INTERVAL: Duration = Duration::from_secs(15);

/// Something that a long run has to tell its user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// News of the usual kind, such as a reload.
    Info(String),
    /// Something is wrong, and the run goes on.
    Warning(String),
    /// An edit has these errors, and the pipeline as it was goes on running.
    Refused(Vec<Problem>),
}

#[derive(Default)]
pub struct Notices {
    pub unread: Vec<Notice>,
    /// By node, as last told.
    links: HashMap<String, LinkStatus>,
    /// When the sources were last compared, and which held the others back then.
    laggards: Option<(Instant, Vec<String>)>,
    has_warned_of_memory: bool,
}

impl Notices {
    pub fn info(&mut self, text: impl Into<String>) {
        self.unread.push(Notice::Info(text.into()));
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.unread.push(Notice::Warning(text.into()));
    }

    fn name_laggards(&mut self, run: &Run) {
        let (looked_at, before) = self.laggards.get_or_insert_with(|| (Instant::now(), Vec::new()));
        if looked_at.elapsed() < LAGGARD_INTERVAL {
            return;
        }
        let before = std::mem::take(before);
        let laggards = run.report().nodes.into_iter().filter(|node| node.holds_time_back).map(|node| node.id);
        let (named, new): (Vec<String>, Vec<String>) = laggards.partition(|id| before.contains(id));
        for id in named {
            self.warn(format!(
                "node `{id}`: its time is behind, so the events of the sources that it meets wait for it"
            ));
        }
        self.laggards = Some((Instant::now(), new));
    }

    fn warn_of_memory(&mut self, run: &Run) {
        let Some(limit) = run.exceeded_memory().filter(|_| !self.has_warned_of_memory) else { return };
        self.has_warned_of_memory = true;
        let largest = run.report().nodes.into_iter().max_by_key(|node| node.state_entries);
        let largest = largest.map(|node| format!("; `{}` holds the most", node.id)).unwrap_or_default();
        let limit = limit / 1_000_000;
        self.warn(format!(
            "the run needs more than the {limit} MB of `--memory`, even with its state on disk{largest}"
        ));
    }

    /// Passes on the nodes' warnings, and each change in their connections.
    pub fn listen_to(&mut self, run: &Run) {
        self.name_laggards(run);
        self.warn_of_memory(run);
        for (node, warning) in run.take_warnings() {
            self.warn(format!("node `{node}`: {warning}"));
        }
        for (node, status) in run.link_statuses().into_iter().filter(|(_, status)| !status.is_routine()) {
            let before = self.links.insert(node.clone(), status.clone());
            match status.is_up {
                true if before.as_ref().is_none_or(|before| !before.is_up) => {
                    self.info(format!("{node}: {}", status.detail))
                }
                false if before.as_ref() != Some(&status) => self.warn(format!("node `{node}`: {}", status.detail)),
                _ => {}
            }
        }
    }
}
