//! Where a user asks the debugger to stop.

use serde::{Deserialize, Serialize};
use weir_node::Happening;

/// A place to stop. It serialises, so that it can be remembered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Breakpoint {
    pub on: Target,
    /// An expression on the event, for the targets that have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Stop only at this hit, counted from 1 at the start of the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Target {
    /// An event reaches this node, or leaves it if it is a source.
    Node(String),
    /// An event leaves by this port, whose name is empty for the main one. A rule fires on its main port.
    Port { node: String, port: String },
    /// An event of this port has been handled by the node `to`.
    Wire { node: String, port: String, to: String },
    /// A match starts, advances or ends, a window closes, or an event is dropped. Running to these is slower.
    Happening { node: String, what: Happening },
    /// An event is late or fails, anywhere.
    Trouble,
    /// Just before anything of this event time, in microseconds since 1970.
    Time(i64),
}

impl Breakpoint {
    pub fn on(target: Target) -> Breakpoint {
        Breakpoint { on: target, condition: None, hit: None }
    }
}
