//! Fields that a `map` leaves to be computed by whoever reads them, for the events that get that far.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use weir_core::{
    event::{Batch, Column, Demand, Remainder, Selection, Slot, Undecoded},
    expr::{EventScope, Expr, Exprs, Failures, Op},
};

/// A map's expressions. One that cannot fail is put off for as long as most of its values turn out not to be read,
/// which changes nothing but the speed.
#[derive(Debug)]
pub struct Computing {
    pub scope: EventScope,
    pub exprs: Vec<Expr>,
    /// For each expression that cannot fail, how many of its values were read after it had been put off.
    demands: Vec<Option<Demand>>,
    rows_seen: AtomicU64,
    together: Exprs,
}

/// The events that a map's fields are to be computed from.
#[derive(Debug)]
struct Later {
    computing: Arc<Computing>,
    input: Batch,
}

impl Computing {
    pub fn new(scope: EventScope, exprs: Vec<Expr>) -> Arc<Computing> {
        let demands = exprs.iter().map(|expr| (!expr.can_fail()).then(Demand::default)).collect();
        Arc::new(Computing { together: Exprs::new(&exprs), scope, exprs, demands, rows_seen: AtomicU64::new(0) })
    }

    /// Each expression's field, and the rows for which it fails.
    pub fn slots(self: &Arc<Self>, input: &Batch) -> Vec<(Slot, Failures)> {
        let rows_seen = self.rows_seen.fetch_add(input.len() as u64, Relaxed);
        let later = std::cell::LazyCell::new(|| {
            let piece = Arc::new(Later { computing: self.clone(), input: input.clone() });
            Arc::new(Remainder { piece, rows: Selection::Range(0..input.len()) })
        });
        let columns = self.scope.over(input);
        let mut evaluation = self.together.on(input.len(), &columns);
        let slot = |(field, (expr, demand)): (usize, (&Expr, &Option<Demand>))| {
            let copied = if let Op::Slot(slot) = expr.term().op { self.scope.field_in(slot) } else { None };
            if let Some(slot) = copied.and_then(|index| input.as_copy(index)) {
                return (slot, Failures::default());
            }
            match demand.clone().filter(|demand| demand.values_dug_out() * 2 <= rows_seen) {
                Some(demand) => (
                    Slot::Deferred { from: later.clone(), field, decoded: OnceLock::new(), demand },
                    Failures::default(),
                ),
                None => {
                    let values = evaluation.result(field);
                    (Slot::Own(values.column), values.failures)
                }
            }
        };
        self.exprs.iter().zip(&self.demands).enumerate().map(slot).collect()
    }
}

impl Undecoded for Later {
    fn column(&self, field: usize, rows: &Selection) -> Column {
        let Computing { scope, exprs, .. } = &*self.computing;
        let some;
        let input = match rows {
            Selection::Range(rows) if rows.len() == self.input.len() => &self.input,
            Selection::Range(rows) => {
                some = self.input.slice(rows.clone());
                &some
            }
            Selection::List(rows) => {
                some = self.input.take(rows);
                &some
            }
        };
        exprs[field].eval_columns(input.len(), &scope.over(input)).column
    }
}
