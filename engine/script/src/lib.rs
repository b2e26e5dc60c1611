//! The `script` kind, and functions in JavaScript.
//!
//! Any thread's instance of the interpreter may get any event, so an instance must remember nothing. `source` makes each
//! file a function that can be run anew for every event, and `sandbox` freezes all that outlasts a call.

mod function;
mod kind;
mod processor;
mod running;
mod sandbox;
mod source;
#[cfg(test)]
mod tests;

pub use function::compile_function;
pub use kind::Script;
