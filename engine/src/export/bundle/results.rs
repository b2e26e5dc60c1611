//! Sees to it that a bundle has something to show for its run, though it has no dashboard.

use weir_core::fault::RunError;
use weir_node::{Category, WritesTo};

use super::{
    places::Gathered,
    texts::{Spot, Texts},
};
use crate::plan::{NodeInfo, Pipeline};

const CHARTS_FOLDER: &str = "charts";

/// Gives each chart a file to be drawn in, and refuses a pipeline that would still write nothing.
pub fn make_visible(
    pipeline: &Pipeline,
    texts: &mut Texts<'_>,
    gathered: &mut Gathered,
    notes: &mut Vec<String>,
) -> Result<(), RunError> {
    let is_sink = |node: &&NodeInfo| !node.is_bypassed && node.kind.is_some_and(|kind| kind.category == Category::Sink);
    let mut unseen = Vec::new();
    let mut has_output = false;
    for node in pipeline.nodes().iter().filter(is_sink) {
        let spot = Spot::of_setting(node, &["path".to_owned()]);
        match node.kind.and_then(|kind| kind.writes_to) {
            Some(WritesTo::Picture) if !texts.original(&spot).is_null() => has_output = true,
            // Two uses of one sub-pipeline share its text, and would draw into the same file.
            Some(WritesTo::Picture) if texts.has_own_text(node) => {
                let path = format!("{CHARTS_FOLDER}/{}.svg", node.id.replace('/', "."));
                notes.push(format!("`{}` is drawn in {path}, beside its pipeline.", node.id));
                gathered.add_output(spot.clone(), &pipeline.files[node.files.file].folder, &path);
                texts.add(&spot, path);
                has_output = true;
            }
            Some(WritesTo::Picture | WritesTo::Dashboard) => unseen.push(format!("`{}`", node.id)),
            _ => has_output = true,
        }
    }
    let unseen = Some(unseen.join(", ")).filter(|names| !names.is_empty());
    let unseen = unseen.map(|names| format!("Only the studio and `--dashboard` show {names}."));
    if !has_output {
        let why = unseen.unwrap_or_else(|| "The pipeline has no sink.".to_owned());
        return Err(RunError::new(format!(
            "the bundle would write nothing. {why} Add a sink such as `file` or `stdout`"
        )));
    }
    notes.extend(unseen);
    Ok(())
}
