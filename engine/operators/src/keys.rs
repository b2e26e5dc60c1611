//! Shows the keys of a node's `by` to people.

use weir_node::setting::FieldName;

/// " by a, b" for a node's summary; nothing without `by`.
pub fn by_text(by: &[FieldName]) -> String {
    let names: Vec<&str> = by.iter().map(|name| &**name).collect();
    if names.is_empty() { String::new() } else { format!(" by {}", names.join(", ")) }
}
