//! Runs one test.

use std::sync::Arc;

use weir_core::{
    event::{Key, Moment, time::format_instant},
    fault::{RunError, Severity, TextError, did_you_mean},
    pool::with_full_stack,
};
use weir_node::{Category, ERRORS};

use super::{
    Mismatch, Tests,
    ends::{End, Row, put_in_order},
    file::{Events, Test},
    line::When,
    stand_in::StandIns,
};
use crate::{
    document::Problem,
    plan::{LoadOptions, LoadedFrom, Pipeline, Plan, PortName, Wire},
    runtime::{Run, RunOptions, Step},
};

/// A rule that fires without end stops here.
pub const MOST_RESULTS: usize = 50_000;

/// What came of a test.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestOutcome {
    /// The test's name.
    pub name: String,
    /// The errors, in the pipeline or in the test, that kept it from running.
    pub problems: Vec<Problem>,
    /// Why the test's run stopped early, if it did.
    pub failure: Option<RunError>,
    /// Where the output differs from what the test expects.
    pub mismatches: Vec<Mismatch>,
}

impl TestOutcome {
    /// Whether it ran, and gave what it expects.
    pub fn has_passed(&self) -> bool {
        self.problems.is_empty() && self.failure.is_none() && self.mismatches.is_empty()
    }
}

pub fn run(tests: &Tests, test: &Arc<Test>) -> TestOutcome {
    let mut outcome = TestOutcome { name: test.name.clone(), ..TestOutcome::default() };
    let stand_ins = Arc::new(StandIns::new(test, &tests.source));
    let params = [&tests.options.params[..], &test.params].concat();
    let options = LoadOptions { params, replay: None, ..tests.options.clone() };
    let text = tests.pipeline_text.to_string();
    let pipeline =
        Pipeline::of(LoadedFrom { text, options, doubles: Some(stand_ins.clone()), ..LoadedFrom::default() });
    let mut findings = stand_ins.take_findings();
    outcome.problems.extend(pipeline.problems().iter().filter(|problem| problem.severity == Severity::Error).cloned());

    let until = (test.until != When::Unsaid).then(|| test.until.after(findings.latest));
    if let Some((until, latest)) = until.zip(findings.latest).filter(|(until, latest)| until < latest) {
        let until = format_instant(until);
        let latest = format_instant(latest);
        let message = format!("this test runs until {until}, but is given an event at {latest}");
        findings.mistakes.push(TextError::new(test.span.clone(), message));
    }
    if let Some(plan) = &pipeline.plan {
        findings.mistakes.extend(unmatched_tables(plan, test));
        findings.mistakes.extend(unknown_ports(&pipeline, test));
    }
    outcome.problems.extend(findings.mistakes.into_iter().map(|mistake| tests.problem(mistake)));
    let Some(plan) = pipeline.plan.as_deref().filter(|_| outcome.problems.is_empty()) else { return outcome };

    let mut ends: Vec<End> = test.expect.iter().filter_map(|events| End::named(&pipeline, &events.port)).collect();
    let listed = if ends.is_empty() { End::all(&pipeline) } else { Vec::new() };
    ends.extend(listed.iter().cloned());
    ends.extend(unwired_errors(plan).filter(|end| test.expect.iter().all(|events| events.port != end.name)));
    let limit = until.map_or(Key::MAX, |until| Moment::end_of(until).key());
    let wanted = |key: Key| test.from.is_none_or(|from| key.time >= from);
    match with_full_stack(|| results(&pipeline, &ends, limit, wanted)) {
        Err(failure) => outcome.failure = Some(failure),
        Ok(results) => {
            for (index, (end, rows)) in ends.iter().zip(results).enumerate() {
                let expected = test.expect.get(index).map_or(&[][..], |events| &events.lines);
                // A test that expects nothing yet must not pass for that.
                let unlisted = || Mismatch {
                    port: end.name.clone(),
                    expected_count: 0,
                    got: vec![],
                    diff: vec![NO_EXPECT.into()],
                };
                outcome
                    .mismatches
                    .extend(Mismatch::between(&end.name, expected, &rows).or((index < listed.len()).then(unlisted)));
            }
        }
    }
    outcome
}

/// A run would ask a database for any table that the test doesn't hold.
fn unmatched_tables(plan: &Plan, test: &Test) -> Vec<TextError> {
    let missing = plan.nodes.iter().filter(|node| node.fetch.is_some()).map(|node| {
        TextError::new(test.span.clone(), format!("`{}` reads a database, and a test never connects", node.id))
            .with_help(format!("give its rows as JSON lines, in `tables: {{{}: …}}`", node.id))
    });
    let is_lookup = |id: &str| plan.index_of(id).is_some_and(|node| plan.nodes[node].kind.looks_up_rows);
    let needless = (test.tables.iter().filter(|table| !is_lookup(&table.port)))
        .map(|table| TextError::new(table.port_span.clone(), format!("the pipeline has no lookup `{}`", table.port)));
    missing.chain(needless).collect()
}

const NO_EXPECT: &str = "? nothing comes out, but the test has no `expect` to say so";

/// Events that fail would otherwise vanish, so a test expects none unless it says so.
fn unwired_errors(plan: &Plan) -> impl Iterator<Item = End> {
    let wired: std::collections::HashSet<Wire> = plan.nodes.iter().flat_map(|node| node.wires()).collect();
    let nodes = (0..plan.nodes.len()).filter(|node| plan.nodes[*node].source().is_none());
    let ports = nodes.flat_map(|node| plan.ports_of(node)).filter(move |wire| !wired.contains(wire));
    ports
        .filter(|wire| plan.name_of(*wire).port == ERRORS)
        .map(|wire| End { name: plan.name_of(wire).to_string(), wires: vec![wire] })
}

fn unknown_ports(pipeline: &Pipeline, test: &Test) -> Vec<TextError> {
    let names = |wanted: &dyn Fn(Category) -> bool| {
        let mut names = Vec::new();
        for node in pipeline.nodes().iter().filter(|node| node.kind.is_some_and(|kind| wanted(kind.category))) {
            names.extend(node.kind.filter(|kind| kind.category == Category::Sink).map(|_| node.id.clone()));
            names.extend(node.outputs.iter().map(|port| PortName::new(&node.id, &port.name).to_string()));
        }
        names
    };
    let unknown = |all: &[Events], known: Vec<String>, what: &str| {
        let mistake = |events: &Events| {
            let whole: Vec<&str> =
                known.iter().map(String::as_str).filter(|name| !name.contains('.')).take(12).collect();
            let help = did_you_mean(&events.port, known.iter().map(String::as_str));
            TextError::new(events.port_span.clone(), format!("the pipeline has no {what} `{}`", events.port))
                .with_help(help.unwrap_or_else(|| format!("it has: {}", whole.join(", "))))
        };
        all.iter().filter(|events| !known.contains(&events.port)).map(mistake).collect::<Vec<_>>()
    };
    let sources = names(&|category| category == Category::Source);
    [unknown(&test.given, sources, "source"), unknown(&test.expect, names(&|_| true), "sink or port")].concat()
}

fn results(
    pipeline: &Pipeline,
    ends: &[End],
    limit: Key,
    wanted: impl Fn(Key) -> bool,
) -> Result<Vec<Vec<Row>>, RunError> {
    let mut run = Run::start(pipeline, RunOptions { muted: true, threads: Some(1), ..RunOptions::default() })?;
    let mut results = vec![Vec::new(); ends.len()];
    let mut is_there = false;
    while !is_there {
        let mut gather =
            |step: &Arc<Step>| ends.iter().zip(&mut results).for_each(|(end, rows)| end.gather(step, &wanted, rows));
        is_there = run.advance_to(limit, &mut gather)?;
        if is_there {
            run.settle(&mut gather)?;
        }
        if results.iter().map(Vec::len).sum::<usize>() > MOST_RESULTS {
            return Err(RunError::new(format!("the test gives more than the limit of {MOST_RESULTS} results")));
        }
    }
    results.iter_mut().for_each(|rows| put_in_order(rows));
    Ok(results)
}
