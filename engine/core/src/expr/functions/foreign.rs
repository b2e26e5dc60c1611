//! Calls to functions that are written in another language.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock, Weak},
};

use super::{Definition, define};
use crate::event::Value;

type Body = Box<dyn Fn(&[Value<'_>]) -> Result<Value<'static>, String> + Send + Sync>;

/// A function that another crate runs. Its result must depend on nothing but its arguments.
pub struct Foreign {
    id: i64,
    body: Body,
}

/// A syntax tree holds only plain values, so a call finds its function here, by an id.
static IN_USE: RwLock<BTreeMap<i64, Weak<Foreign>>> = RwLock::new(BTreeMap::new());

pub const FUNCTIONS: &[Definition] = &[define("Foreign(id: int, [arguments: any?...]) -> any", "", "", |args| {
    let function = IN_USE.read().unwrap_or_else(PoisonError::into_inner).get(&args.int(0)).and_then(Weak::upgrade);
    (function.ok_or("the pipeline that declared this function is gone")?.body)(&args.values[1..])
})];

impl Foreign {
    /// The name of the call, whose first argument is the id.
    pub(in crate::expr) const CALL: &str = "Foreign";

    /// `id` is a hash of all that the function's results depend on. Functions with the same id are one.
    pub fn new(
        id: i64,
        body: impl Fn(&[Value<'_>]) -> Result<Value<'static>, String> + Send + Sync + 'static,
    ) -> Arc<Foreign> {
        let mut in_use = IN_USE.write().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|_, function| function.strong_count() > 0);
        in_use.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let function = Arc::new(Foreign { id, body: Box::new(body) });
            in_use.insert(id, Arc::downgrade(&function));
            function
        })
    }

    pub(in crate::expr) fn id(&self) -> i64 {
        self.id
    }
}

impl std::fmt::Debug for Foreign {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Foreign({})", self.id)
    }
}
