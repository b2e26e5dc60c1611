//! `weir explain`: why an event exists, or why one doesn't.

mod history;
mod json;
pub mod text;

use weir_engine::{PortName, RunError, Session, SessionOptions, studio::Client};

use crate::{Exit, check, cli::ExplainArguments, console};

/// As a tree, a window shows this many of its latest inputs. As JSON it shows all.
pub const INPUTS_SHOWN: usize = 10;
/// How many misses are shown for one node that is asked about, and for each node of a whole pipeline.
pub const MISSES_SHOWN: usize = 10;
const MISSES_SHOWN_OF_EACH: usize = 3;

pub fn explain(arguments: &ExplainArguments) -> Exit {
    if Client::is_target(&arguments.file) {
        return history::explain(arguments);
    } else if history::searches(arguments) && !arguments.why_not || arguments.list {
        let why = "--at, --id, --where and --list, and --from and --to without --why-not, search the history of a run; name its state folder";
        return console::fail(Exit::Wrong, why);
    }
    let Some(pipeline) = check::load(&arguments.file, &arguments.params.load_options()) else { return Exit::Wrong };
    let session = Session::start_as_recorded(&pipeline, SessionOptions::default());
    match session.and_then(|session| answer(&session, arguments)) {
        Ok(text) => console::print(&text),
        Err(error) => console::fail(Exit::Wrong, error),
    }
}

fn answer(session: &Session, arguments: &ExplainArguments) -> Result<String, RunError> {
    let node = arguments.node.as_deref();
    let either = |as_json: &dyn Fn() -> serde_json::Value, as_text: &dyn Fn() -> String| {
        if arguments.json { format!("{:#}\n", as_json()) } else { as_text() }
    };
    if let Some(line) = arguments.line {
        let journey = session.follow(session.event_at_line(node, line)?, u64::MAX)?;
        return Ok(either(&|| json::journey(&journey), &|| text::journey(&journey)));
    }
    if arguments.why_not {
        let times = arguments.from.unwrap_or(i64::MIN)..arguments.to.unwrap_or(i64::MAX);
        let most = if node.is_some() { MISSES_SHOWN } else { MISSES_SHOWN_OF_EACH };
        let key = arguments.key.as_deref();
        let answers = session.misses(node, key, times, most)?;
        return Ok(either(&|| json::misses(&answers), &|| text::misses(&answers, key)));
    }
    let port = PortName::from(node.unwrap_or_default());
    let event = session.nth_event(&port.node, &port.port, arguments.event.unwrap_or(1))?;
    let explanation = session.why(event, 0..if arguments.json { usize::MAX } else { INPUTS_SHOWN })?;
    Ok(either(&|| json::explanation(&explanation), &|| text::explanation(&explanation)))
}
