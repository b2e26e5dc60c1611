//! Takes a run over to an edited pipeline. A reload, a restart, a replay and the studio all do that here.

use std::collections::BTreeMap;

use weir_core::{event::time::format_instant, fault::RunError};

use super::recorder::EpochStart;
use crate::{
    journal::RecordedEdit,
    plan::Pipeline,
    runtime::{Carried, Checkpoint, Fate, InputHistory, Past, PreviousSink, Rules},
};

/// A checkpoint that has been carried over to an edited pipeline, with its nodes kept, rebuilt or emptied.
pub struct Edit {
    pub carried: Carried,
    /// What a recording needs in order to repeat it.
    pub record: EpochStart,
    /// Why no node could be rebuilt.
    pub warning: Option<String>,
}

impl Edit {
    /// `edited` must be runnable. It takes as long as replaying the history does, if any node is to be rebuilt.
    pub fn apply(checkpoint: &Checkpoint, edited: &Pipeline, past: &Past<'_>) -> Result<Edit, RunError> {
        let mut carried = checkpoint.carried_to(&*edited.runnable_plan()?, Rules::Current);
        let rebuilt = carried.rebuild(edited, past);
        carried.note_missed_events();
        let edit = RecordedEdit {
            history: (rebuilt == Ok(true)).then(|| past.history.to_text()),
            follows_old_checkpoint: checkpoint.is_of_old_format(),
        };
        let record =
            EpochStart { after: Some(checkpoint.marks()), ranks: carried.checkpoint.ranks(), edit: Some(edit) };
        let warning =
            rebuilt.err().map(|error| format!("cannot replay the input to rebuild the edited nodes: {error}"));
        Ok(Edit { carried, record, warning })
    }

    /// Does what the recorded run did. `recorded` is `None` in a recording of format 1. The history in `past` is not used.
    pub fn repeat(
        mut checkpoint: Checkpoint,
        edited: &Pipeline,
        recorded: Option<&RecordedEdit>,
        past: &Past<'_>,
    ) -> Result<Edit, RunError> {
        if recorded.is_some_and(|edit| edit.follows_old_checkpoint) {
            checkpoint.0.nodes.iter_mut().for_each(|node| node.description = None);
        }
        let rules = if recorded.is_some() { Rules::Current } else { Rules::Format1 };
        let mut carried = checkpoint.carried_to(&*edited.runnable_plan()?, rules);
        if let Some(edit) = recorded {
            if let Some(history) = &edit.history {
                carried.rebuild(edited, &Past { history: &InputHistory::from_text(history)?, ..*past })?;
            }
            carried.note_missed_events();
        }
        Ok(Edit { carried, record: EpochStart::default(), warning: None })
    }

    /// Files the old pipeline's sinks under their new ids, and closes those that are gone. Gives a warning for each of
    /// those that leaves events unsent.
    pub fn pass_sinks_on(&self, sinks: &mut BTreeMap<String, PreviousSink>) -> Result<Vec<String>, RunError> {
        let inherited = self.carried.take_inherited(sinks);
        let removed = std::mem::replace(sinks, inherited);
        removed.into_iter().filter_map(|(id, sink)| sink.close_for_good(&id).transpose()).collect()
    }

    /// Whether any node now lacks events that it should have had.
    pub fn loses_state(&self) -> bool {
        self.carried.nodes.iter().any(|node| matches!(node.fate, Fate::RebuiltSince(_) | Fate::StartsAfresh))
    }

    /// The end of a sentence about the edit, which names every node that did not simply keep its state.
    pub fn summary(&self) -> String {
        let mut by_words = indexmap::IndexMap::<[String; 2], Vec<&str>>::new();
        for (id, node) in self.carried.by_id() {
            let words = match node.fate {
                Fate::Unaffected | Fate::Kept => continue,
                Fate::Rebuilt => ["is", "are"].map(|verb| format!("{verb} rebuilt from the earlier input")),
                Fate::RebuiltSince(time) => ["starts", "start"]
                    .map(|verb| format!("{verb} afresh from {}, where the kept input begins", format_instant(time))),
                Fate::StartsAfresh => ["starts", "start"].map(|verb| format!("{verb} afresh")),
            };
            by_words.entry(words).or_default().push(id);
        }
        let clause = |(words, ids): (&[String; 2], &Vec<&str>)| {
            format!("; `{}` {}", ids.join("`, `"), words[usize::from(ids.len() > 1)])
        };
        let mut summary: String = by_words.iter().map(clause).collect();
        if self.carried.withholds_results() {
            summary += "; results that would need earlier events are withheld";
        }
        summary
    }
}
