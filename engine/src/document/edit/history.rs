//! Undo and redo, as the stretches of text that changed.

use std::ops::Range;

/// One step of the history: putting `text` in place of `range` undoes a change.
#[derive(Clone, Debug)]
struct Step {
    range: Range<usize>,
    text: String,
}

impl Step {
    fn back(before: &str, after: &str) -> Step {
        let same = |(a, b): &(u8, u8)| a == b;
        let start = before.floor_char_boundary(before.bytes().zip(after.bytes()).take_while(same).count());
        let tail = before[start..].bytes().rev().zip(after[start..].bytes().rev()).take_while(same).count();
        let end = before.ceil_char_boundary(before.len() - tail);
        Step { range: start..after.len() - (before.len() - end), text: before[start..end].to_owned() }
    }

    /// Applies this step to `text`, and returns the step that undoes it.
    fn take(self, text: &mut String) -> Step {
        let start = self.range.start;
        let back = Step { range: start..start + self.text.len(), text: text[self.range.clone()].to_owned() };
        text.replace_range(self.range, &self.text);
        back
    }
}

#[derive(Clone, Debug, Default)]
pub struct History {
    done: Vec<Step>,
    undone: Vec<Step>,
}

impl History {
    pub fn record(&mut self, before: &str, after: &str) {
        self.done.push(Step::back(before, after));
        self.undone.clear();
    }

    pub fn join_last(&mut self, text: &str) {
        let Some(first) = self.done.len().checked_sub(2) else { return };
        let mut before = text.to_owned();
        for step in self.done.drain(first..).rev() {
            step.take(&mut before);
        }
        self.done.push(Step::back(&before, text));
    }

    pub fn can_undo(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    pub fn undo(&mut self, text: &mut String) {
        self.undone.extend(self.done.pop().map(|step| step.take(text)));
    }

    pub fn redo(&mut self, text: &mut String) {
        self.done.extend(self.undone.pop().map(|step| step.take(text)));
    }
}
