//! No value of the environment goes to a host until the user has allowed it, for that pipeline and that host.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weir_engine::{Pipeline, studio::Disclosure};

use super::{Request, Run};
use crate::editor::Editor;

/// By host, the variables that may be sent there.
type Allowed = BTreeMap<String, BTreeSet<String>>;

/// What is done once the user agrees.
pub(super) enum Intent {
    Start(Request),
    Arm(Vec<String>),
    /// The user is asked again what to apply, so nothing follows by itself.
    Review,
}

pub struct Question {
    pub disclosures: Vec<Disclosure>,
    intent: Intent,
}

#[derive(Default)]
pub struct Consent {
    allowed: Allowed,
    pub question: Option<Question>,
    /// Whether the answers given in earlier studios have been taken in.
    is_recalled: bool,
}

impl Consent {
    pub fn allows_any(&self) -> bool {
        !self.allowed.is_empty()
    }

    pub fn withdraw(&mut self) {
        self.allowed.clear();
    }

    /// What running `pipeline` would send that has not been allowed.
    pub(super) fn lacking(&self, pipeline: &Pipeline, is_armed: impl Fn(&String) -> bool) -> Vec<Disclosure> {
        let is_allowed =
            |one: &Disclosure| self.allowed.get(&one.host).is_some_and(|known| one.variables.is_subset(known));
        let sent = pipeline.disclosures().into_iter().filter(|one| !one.is_sink || is_armed(&one.node));
        sent.filter(|one| !is_allowed(one)).collect()
    }

    /// Whether there is nothing to ask. Otherwise it asks, and `intent` waits for the answer.
    pub(super) fn is_given(&mut self, disclosures: Vec<Disclosure>, intent: Intent) -> bool {
        let is_given = disclosures.is_empty();
        if !is_given {
            self.question = Some(Question { disclosures, intent });
        }
        is_given
    }
}

impl Run {
    /// What was waiting is checked again, since the pipeline may have changed while the question stood.
    pub fn answer(&mut self, allows: bool) {
        let Some(Question { disclosures, intent }) = self.consent.question.take() else { return };
        if !allows {
            self.review = None;
            self.recording.take_if(|_| matches!(intent, Intent::Start(_)));
            return;
        }
        for Disclosure { host, variables, .. } in disclosures {
            self.consent.allowed.entry(host).or_default().extend(variables);
        }
        match intent {
            Intent::Start(request) => self.request = Some(request),
            Intent::Arm(sinks) => self.arm(sinks),
            Intent::Review => {}
        }
    }
}

/// Each pipeline's answers, by the path of its file. They are in the preferences, where no pipeline's author can put them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Consents(BTreeMap<String, Allowed>);

impl Consents {
    /// Gives a newly opened pipeline its answers, and notes any change to them.
    pub fn keep(&mut self, editor: &mut Editor) {
        let Some(path) = editor.file.path.as_ref().map(|path| path.to_string_lossy().into_owned()) else { return };
        let Consent { allowed, is_recalled, .. } = &mut editor.run.consent;
        match (self.0.get(&path), std::mem::replace(is_recalled, true)) {
            (Some(kept), false) if allowed.is_empty() => allowed.clone_from(kept),
            (Some(kept), _) if kept == allowed => {}
            _ if allowed.is_empty() => drop(self.0.remove(&path)),
            _ => drop(self.0.insert(path, allowed.clone())),
        }
    }
}
