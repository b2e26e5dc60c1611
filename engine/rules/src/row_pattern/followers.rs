//! Keeps a long run of rows from costing one partial match each, as it would in `A+ B` with a time limit.
//!
//! Partial matches with different first rows that stand at the same places have the same future, except that the
//! earlier runs out of time sooner. So only the earliest is moved on, and the others are a list of first rows behind it.
//! If it matches, it overlaps them all. If it runs out of time, the next takes its place. That one doesn't know which
//! variable took which row, and finds out by going over its rows again, once it has matched.

use std::collections::VecDeque;

use super::partition::{Attempt, Stage, Trail};

/// So few attempts are quicker to move on than to compare.
const FEW_ATTEMPTS: usize = 8;

/// The attempts of one first row, without the list of their followers.
fn own(group: &[Attempt]) -> &[Attempt] {
    match group {
        [own @ .., Attempt { stage: Stage::Followers(_), .. }] => own,
        _ => group,
    }
}

fn have_one_future(earlier: &[Attempt], later: &[Attempt]) -> bool {
    let are_alike = |(a, b): (&Attempt, &Attempt)| a.end().is_none() && a.is_at_the_point_of(b);
    own(earlier).len() == own(later).len() && own(earlier).iter().zip(own(later)).all(are_alike)
}

/// Makes followers of the attempts that stand just as those of the first row before theirs. `spare` is left empty.
#[inline]
pub(super) fn gather(attempts: &mut Vec<Attempt>, spare: &mut Vec<Attempt>) {
    if attempts.len() > FEW_ATTEMPTS {
        gather_many(attempts, spare);
    }
}

fn gather_many(attempts: &mut Vec<Attempt>, spare: &mut Vec<Attempt>) {
    std::mem::swap(attempts, spare);
    let mut leader = 0;
    let mut coming = spare.drain(..).peekable();
    while let Some(start) = coming.peek().map(|attempt| attempt.start) {
        let group = attempts.len();
        attempts.extend(std::iter::from_fn(|| coming.next_if(|attempt| attempt.start == start)));
        if !have_one_future(&attempts[leader..group], &attempts[group..]) {
            leader = group;
            continue;
        }
        let mut later = take_followers(attempts);
        attempts.truncate(group);
        let mut all = take_followers(attempts);
        // The shorter list is moved, so that a long one is not copied row after row.
        if all.len() < later.len() {
            later.push_front(start);
            all.drain(..).rev().for_each(|earlier| later.push_front(earlier));
            all = later;
        } else {
            all.push_back(start);
            all.append(&mut later);
        }
        attempts.push(Attempt { stage: Stage::Followers(Box::new(all)), ..Attempt::new(attempts[leader].start, None) });
    }
}

/// Takes out the followers of the last attempts.
fn take_followers(attempts: &mut Vec<Attempt>) -> VecDeque<u64> {
    match attempts.pop_if(|last| matches!(last.stage, Stage::Followers(_))) {
        Some(Attempt { stage: Stage::Followers(starts), .. }) => *starts,
        _ => VecDeque::new(),
    }
}

/// The first `old` attempts have run out of time. If they have a follower that hasn't, it takes over those that it
/// followed. Gives how many are still too old.
pub(super) fn take_over(attempts: &mut Vec<Attempt>, old: usize, is_too_old: impl Fn(u64) -> bool) -> usize {
    let Some(Attempt { start, stage: Stage::Followers(starts), .. }) = attempts[..old].last_mut() else { return old };
    let leader = *start;
    let Some(heir) = std::iter::from_fn(|| starts.pop_front()).find(|start| !is_too_old(*start)) else { return old };
    let is_last = starts.is_empty();
    let first = attempts.partition_point(|attempt| attempt.start < leader);
    for attempt in &mut attempts[first..old] {
        attempt.start = heir;
        attempt.trail = Trail::LOST;
    }
    if is_last {
        attempts.remove(old - 1);
    }
    first
}
