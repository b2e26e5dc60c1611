//! `weir inspect`.

use weir_engine::{
    Field, LoadOptions, Pipeline, RunError, format_instant,
    studio::{Inspection, TimeRange, explore::Replayable, inspect as inspect_file},
};

use crate::{Exit, cli::InspectArguments, console, figures::counted, profile, tune};

const EXAMPLES_SHOWN: usize = 3;
const EXAMPLE_CHARACTERS: usize = 32;

pub fn inspect(arguments: &InspectArguments) -> Exit {
    if let Some(node) = &arguments.node {
        let Some(input) = tune::load(&arguments.file, &arguments.params, None, true) else { return Exit::Wrong };
        return print(described(&input, node, arguments, true));
    }
    let found = match inspect_file(&arguments.file, &arguments.time) {
        Ok(found) => found,
        Err(why) => {
            return console::fail(Exit::Failed, format_args!("cannot read {}: {why}", arguments.file.display()));
        }
    };
    found.warnings.iter().for_each(console::warn);
    let profile =
        source_of(&found).and_then(|input| described(&input, "events", arguments, arguments.condition.is_some()));
    if arguments.json || arguments.templates.is_some() || arguments.condition.is_some() {
        return print(profile);
    }
    let mut lines = overview(&found);
    lines.push(String::new());
    lines.extend(field_table(&found));
    match profile {
        Ok(text) => lines.extend([""].into_iter().chain(text.lines()).map(str::to_owned)),
        Err(why) => console::warn(format_args!("there is no profile: {why}")),
    }
    lines.extend([String::new(), "nodes:".to_owned(), "  events:".to_owned()]);
    let settings = found.source.as_object().into_iter().flatten();
    lines.extend(settings.map(|(key, value)| format!("    {key}: {}", yaml(value))));
    console::print(&lines.iter().map(|line| console::printable(line) + "\n").collect::<String>())
}

fn print(text: Result<String, RunError>) -> Exit {
    text.map_or_else(|error| console::fail(Exit::Wrong, error), |text| console::print(&text))
}

/// A pipeline that only reads the file.
fn source_of(found: &Inspection) -> Result<Replayable, RunError> {
    // Putting this many events in order would cost more than their profile.
    const MOST_SORTED: u64 = 2_000_000;
    let mut source = found.source.clone();
    let is_quick = found.times.is_some_and(|times| times.out_of_order == 0 || found.events <= MOST_SORTED);
    // A record whose time cannot be read still has fields to count.
    if (!is_quick || found.unreadable > 0)
        && let Some(settings) = source.as_object_mut()
    {
        settings.shift_remove("time");
    }
    let text = serde_json::json!({"weir": 1, "nodes": {"events": source}}).to_string();
    let mut options = LoadOptions::default();
    options.samples_files = source != found.source;
    Replayable::of(&Pipeline::parse(&text, &options))
}

fn described(
    input: &Replayable,
    port: &str,
    arguments: &InspectArguments,
    has_count: bool,
) -> Result<String, RunError> {
    let condition = arguments.condition.as_deref();
    if let Some(field) = &arguments.templates {
        return Ok(profile::templates(&input.templates(port, condition, field)?, arguments.json));
    }
    let found = input.profile(port, condition)?;
    let count = if has_count { format!("{}\n\n", counted(found.events, "event")) } else { String::new() };
    Ok(if arguments.json { format!("{:#}\n", profile::as_json(&found)) } else { count + &profile::text(&found) })
}

fn overview(found: &Inspection) -> Vec<String> {
    let format = [std::slice::from_ref(&found.format), &found.details[..]].concat().join(", ");
    let unreadable =
        (found.unreadable > 0).then(|| format!(", and {}", counted(found.unreadable, "unreadable record")));
    let time =
        if found.time.is_empty() { "none found; name it with --time".to_owned() } else { found.time.join(" and ") };
    let mut lines = vec![
        format!("format  {format}"),
        format!("size    {}{}", counted(found.events, "event"), unreadable.unwrap_or_default()),
        format!("time    {time}"),
    ];
    if let Some(times) = found.times {
        lines.push(format!("range   {} to {}", format_instant(times.earliest), format_instant(times.latest)));
        lines.push(format!("order   {}", order(times)));
    }
    lines
}

fn order(times: TimeRange) -> String {
    if times.out_of_order == 0 {
        return "in time order".to_owned();
    }
    let units = [(86_400_000_000, "d"), (3_600_000_000, "h"), (60_000_000, "m"), (1_000_000, "s"), (1_000, "ms")];
    let (length, unit) = units.into_iter().find(|(length, _)| times.disorder >= 2 * length).unwrap_or((1, "us"));
    // Rounded up, so that it can serve as the slack.
    let disorder = times.disorder.unsigned_abs().div_ceil(length.unsigned_abs());
    format!("{} behind an earlier one, by up to {disorder}{unit}", counted(times.out_of_order, "event"))
}

fn field_table(found: &Inspection) -> Vec<String> {
    let samples: Vec<serde_json::Value> =
        found.samples.iter().filter_map(|event| serde_json::from_str(event).ok()).collect();
    let mut rows = vec![["field", "type", "examples"].map(str::to_owned)];
    add_rows(&found.fields, "", &samples.iter().collect::<Vec<_>>(), &mut rows);
    let width = rows.iter().map(|[name, ..]| name.chars().count()).max().unwrap_or(0).min(48);
    rows.iter().map(|[name, ty, examples]| format!("{name:width$}  {ty:9}  {examples}").trim_end().to_owned()).collect()
}

/// One row for each field, and for the members directly inside it.
fn add_rows(fields: &[Field], prefix: &str, objects: &[&serde_json::Value], rows: &mut Vec<[String; 3]>) {
    for field in fields {
        let values: Vec<_> =
            objects.iter().map(|object| &object[&field.name]).filter(|value| !value.is_null()).collect();
        let mut examples = Vec::new();
        for example in values.iter().filter(|_| field.members.is_empty()).map(|value| shortened(value)) {
            if examples.len() < EXAMPLES_SHOWN && !examples.contains(&example) {
                examples.push(example);
            }
        }
        rows.push([format!("{prefix}{}", field.name), field.ty.to_string(), examples.join(", ")]);
        if prefix.is_empty() {
            add_rows(&field.members, &format!("{}.", field.name), &values, rows);
        }
    }
}

fn shortened(value: &serde_json::Value) -> String {
    let text = value.to_string();
    text.char_indices().nth(EXAMPLE_CHARACTERS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// JSON is valid YAML, but a plain word reads better without quotes.
fn yaml(value: &serde_json::Value) -> String {
    let is_plain = |text: &&str| {
        text.starts_with(|first: char| first.is_alphabetic() || first == '/')
            && text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
            && !["true", "false", "null"].contains(&text.to_lowercase().as_str())
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), str::to_owned)
}
