//! Writes `docs/reference` from the definitions of the nodes and functions, and checks that it is up to date.

mod functions;
mod nodes;

const HOW_IT_IS_MADE: &str =
    "<!-- Generated from the definitions. To rewrite it: WEIR_UPDATE=1 cargo test -p weir-engine reference -->\n";

fn check_page(name: &str, body: &str) {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference");
    let path = folder.join(name);
    let text = format!("{HOW_IT_IS_MADE}{body}");
    if std::env::var_os("WEIR_UPDATE").is_some() {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(&path, &text).unwrap();
    }
    let saved = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(
        saved.lines().eq(text.lines()),
        "docs/reference/{name} is stale; run WEIR_UPDATE=1 cargo test -p weir-engine reference"
    );
}

/// One line of a table.
fn table_row<const N: usize>(cells: [&str; N]) -> String {
    format!("| {} |\n", cells.map(|cell| cell.replace('\n', " ").replace('|', "\\|")).join(" | "))
}

fn table_head<const N: usize>(names: [&str; N]) -> String {
    table_row(names) + &table_row(["---"; N])
}

fn link(heading: &str) -> String {
    let anchor = heading.to_lowercase().replace(' ', "-").replace(['(', ')'], "");
    format!("[{heading}](#{anchor})")
}

#[test]
fn the_node_reference_is_up_to_date() {
    check_page("nodes.md", &nodes::page());
}

#[test]
fn the_function_reference_is_up_to_date() {
    check_page("functions.md", &functions::page());
}
