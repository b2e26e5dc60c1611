//! Where a user asks the debugger to stop.

use serde::{Deserialize, Serialize};
use weir_node::Happening;

/// A place to stop. It serialises, so that it can be remembered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Breakpoint {
    /// What must happen for the run to stop.
    pub on: Target,
    /// An expression that the event must meet. A match or a window meets it if an event that it names does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The key that the event must have: a node's `by` values joined with ", ", or else the value of any field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Stop only at this hit, counted from 1 at the start of the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hit: Option<u64>,
}

/// What a breakpoint waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Target {
    /// An event reaches this node, or leaves it if it is a source.
    Node(String),
    /// An event leaves by this port, whose name is empty for the main one. A rule fires on its main port.
    Port {
        /// The node's id.
        node: String,
        /// The port's name.
        port: String,
    },
    /// An event of this port has been handled by the node `to`.
    Wire {
        /// The id of the node that the wire leaves.
        node: String,
        /// The name of the port that it leaves by.
        port: String,
        /// The id of the node that it leads to.
        to: String,
    },
    /// A match starts, advances or ends, a window closes, or an event is dropped. Running to these is slower.
    Happening {
        /// The node's id.
        node: String,
        /// Which of these to stop at.
        what: Happening,
    },
    /// An event is late or fails, anywhere.
    Trouble,
    /// Just before anything of this event time, in microseconds since 1970. With a condition or a key, at the first
    /// source event from then on that fits.
    Time(i64),
}

impl Breakpoint {
    /// A breakpoint that stops every time.
    pub fn on(target: Target) -> Breakpoint {
        Breakpoint { on: target, condition: None, key: None, hit: None }
    }
}
