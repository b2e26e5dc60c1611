//! Causes that many results share, such as all the events behind a running total.

use std::{
    collections::HashSet,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::Cause;

/// Some causes, which may be other trails. Adding to one copies nothing, so a value that a million events have
/// changed can still name each of them. Two trails are equal only if they are the same one.
#[derive(Clone)]
pub struct Trail(Arc<Parts>);

struct Parts(Vec<Cause>);

impl Trail {
    /// A trail of these causes.
    pub fn of(causes: Vec<Cause>) -> Trail {
        Trail(Arc::new(Parts(causes)))
    }

    /// The causes that aren't trails, wherever they lie in these. Trails in `seen` are left out, and the others are
    /// added to it.
    pub fn unfold(causes: &[Cause], seen: &mut HashSet<Trail>) -> Vec<Cause> {
        let mut plain = Vec::new();
        let mut waiting: Vec<&Cause> = causes.iter().collect();
        while let Some(cause) = waiting.pop() {
            match cause {
                Cause::Trail(trail) if seen.insert(trail.clone()) => waiting.extend(&trail.0.0),
                Cause::Trail(_) => {}
                other => plain.push(other.clone()),
            }
        }
        plain.reverse();
        plain
    }
}

/// A trail can be far deeper than the stack, so it is taken apart in a loop.
impl Drop for Parts {
    fn drop(&mut self) {
        while let Some(cause) = self.0.pop() {
            if let Cause::Trail(Trail(parts)) = cause
                && let Some(mut parts) = Arc::into_inner(parts)
            {
                self.0.append(&mut parts.0);
            }
        }
    }
}

impl PartialEq for Trail {
    fn eq(&self, other: &Trail) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Trail {}

impl Hash for Trail {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a trail of {} parts", self.0.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deep_trail_gives_each_shared_part_once() {
        let row = |row| Cause::TableRow { table: String::new(), row };
        let mut trail = Cause::Trail(Trail::of(vec![row(0)]));
        for number in 1..200_000 {
            trail = Cause::Trail(Trail::of(vec![trail.clone(), trail, row(number)]));
        }
        assert_eq!(Trail::unfold(&[trail], &mut HashSet::new()), (0..200_000).map(row).collect::<Vec<_>>());
    }
}
