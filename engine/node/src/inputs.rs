//! What reaches an operator in one step.

use weir_core::event::{Batch, EventRef, Micros, Pick, merge_order};

/// One step's events on each of a node's inputs, and the order in which they arrive.
pub struct Inputs {
    batches: Vec<Batch>,
    /// Absent when there is one input.
    order: Option<Vec<Pick>>,
    /// Where the events stood among all that reached the node, if some were left out.
    positions: Option<Vec<u32>>,
}

impl Inputs {
    #[doc(hidden)]
    pub fn new(batches: Vec<Batch>) -> Inputs {
        let order = (batches.len() > 1).then(|| merge_order(&batches.iter().map(Batch::keys).collect::<Vec<_>>()));
        Inputs { batches, order, positions: None }
    }

    /// These rows of a node's only input, in ascending order.
    #[doc(hidden)]
    pub fn selected(events: &Batch, rows: &[u32]) -> Inputs {
        Inputs { batches: vec![events.take(rows)], order: None, positions: Some(rows.to_vec()) }
    }

    /// Sets the events that arrive at these indexes in this step. `first_arrival` reached the node in earlier steps.
    #[inline]
    #[doc(hidden)]
    pub fn find_arrivals(&self, indexes: &[u32], first_arrival: u64, events: &mut [Arrival]) {
        let events = events.iter_mut().zip(indexes.iter().map(|index| *index as usize));
        let arrival = |index: usize| {
            first_arrival + self.positions.as_ref().map_or(index as u64, |positions| positions[index].into())
        };
        if let Some(order) = &self.order {
            for (event, index) in events {
                let (input, row) = order[index];
                let id = EventRef { key: self.batches[input].keys()[row], arrival: arrival(index) };
                *event = Arrival { input, row, id, guess: 0 };
            }
        } else {
            let keys = self.batches[0].keys();
            for (event, row) in events {
                *event = Arrival { input: 0, row, guess: 0, id: EventRef { key: keys[row], arrival: arrival(row) } };
            }
        }
    }

    /// One batch per input, in the order of `from`. Some may be empty.
    pub fn batches(&self) -> &[Batch] {
        &self.batches
    }

    /// How many events there are, over all inputs.
    pub fn len(&self) -> usize {
        self.batches.iter().map(Batch::len).sum()
    }

    /// Whether no input has an event.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The input and row of the event that arrives `index`th in this step.
    #[inline]
    #[doc(hidden)]
    pub fn place(&self, index: usize) -> Pick {
        self.order.as_ref().map_or((0, index), |order| order[index])
    }
}

/// The event that an operator is handling.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Which input it came by, in the order of `from`.
    pub input: usize,
    /// Its row in that input's batch.
    pub row: usize,
    /// Names the event, for the causes of a result.
    pub id: EventRef,
    /// Where [`prefetch`](super::Operator::prefetch) saw its key in the state. That may be wrong, or no longer so.
    #[doc(hidden)]
    pub guess: usize,
}

impl Arrival {
    /// Where the event clock stands as it arrives.
    #[inline]
    pub fn time(&self) -> Micros {
        self.id.key.time
    }
}
