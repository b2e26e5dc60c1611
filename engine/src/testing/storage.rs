//! Runs a test pipeline with a checkpoint after every turn, and measures what each one holds.

use std::{collections::HashSet, sync::Arc};

use crate::{Checkpoint, Run, RunOptions, Status, runtime::SavedState, testing::Case};

/// The state of all operators in one checkpoint, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// What is outside tables, and so is written whole each time.
    pub fields: usize,
    pub records: usize,
    /// The records that the checkpoint before didn't have.
    pub added: usize,
    /// The records that are not on disk.
    pub in_memory: usize,
}

fn sizes(checkpoint: &Checkpoint, before: Option<&Checkpoint>) -> Sizes {
    let known: HashSet<_> = before.iter().flat_map(|before| before.0.segments()).map(Arc::as_ptr).collect();
    let mut sizes = Sizes::default();
    for node in &checkpoint.0.nodes {
        if let SavedState::Operator(operator) = &node.state {
            sizes.fields += operator.field_bytes();
        }
    }
    for segment in checkpoint.0.segments() {
        sizes.records += segment.bytes();
        sizes.in_memory += segment.bytes_in_memory();
        if !known.contains(&Arc::as_ptr(segment)) {
            sizes.added += segment.bytes();
        }
    }
    sizes
}

/// The sizes of each checkpoint, in order.
pub fn checkpoints(case: &Case, batch_size: usize, memory: Option<u64>) -> Vec<Sizes> {
    let options = RunOptions { threads: Some(1), batch_size: Some(batch_size), memory, ..RunOptions::default() };
    let mut run = Run::start(&case.pipeline(), options).unwrap_or_else(|_| panic!("{:?}", case.problems()));
    let mut all = Vec::new();
    let mut before = None;
    while run.advance().unwrap() == Status::Running {
        let checkpoint = run.checkpoint().unwrap();
        all.push(sizes(&checkpoint, before.as_ref()));
        before = Some(checkpoint);
    }
    all
}

/// Checks after every turn that a run resumed from a checkpoint shows the state of one that has never taken any.
#[track_caller]
pub fn assert_state_shows_alike(case: &Case, batch_size: usize) {
    let pipeline = case.pipeline();
    let options = || RunOptions { threads: Some(1), batch_size: Some(batch_size), ..RunOptions::default() };
    let nodes = pipeline.runnable_plan().unwrap().nodes.len();
    let mut plain = Run::start(&pipeline, options()).unwrap();
    let mut saved = Run::start(&pipeline, options()).unwrap();
    while [&mut plain, &mut saved].map(|run| run.advance().unwrap()) == [Status::Running; 2] {
        plain.settle(&mut |_| {}).unwrap();
        let resumed = Run::resume(&pipeline, options(), &saved.checkpoint().unwrap()).unwrap();
        for node in 0..nodes {
            assert_eq!(resumed.state_table(node), plain.state_table(node));
        }
    }
}
