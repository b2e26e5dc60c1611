//! Results as JUnit XML, which CI systems read.

use std::{path::Path, time::Duration};

use super::{Case, Verdict};

pub fn report(suites: &[(&Path, Vec<Case>)]) -> String {
    let all: Vec<&Case> = suites.iter().flat_map(|(_, cases)| cases).collect();
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"weir test\" {}>\n", totals(&all));
    for (file, cases) in suites.iter().filter(|(_, cases)| !cases.is_empty()) {
        let file = escaped(&file.display().to_string());
        xml += &format!("  <testsuite name=\"{file}\" {}>\n", totals(&cases.iter().collect::<Vec<_>>()));
        for Case { name, verdict, details, took } in cases {
            xml += &format!(
                "    <testcase name=\"{}\" classname=\"{file}\" time=\"{:.3}\"",
                escaped(name),
                took.as_secs_f64()
            );
            let lines: Vec<String> = details.iter().map(|line| escaped(line)).collect();
            let message = lines.first().map_or("", String::as_str);
            let body = lines.join("\n");
            let inside = |tag: &str| format!(">\n      <{tag} message=\"{message}\">{body}</{tag}>\n    </testcase>\n");
            xml += &match verdict {
                Verdict::Passed | Verdict::Updated => "/>\n".to_owned(),
                Verdict::Failed => inside("failure"),
                Verdict::Wrong => inside("error"),
            };
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(cases: &[&Case]) -> String {
    let [failures, errors] =
        [Verdict::Failed, Verdict::Wrong].map(|verdict| cases.iter().filter(|case| case.verdict == verdict).count());
    let seconds = cases.iter().map(|case| case.took).sum::<Duration>().as_secs_f64();
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{seconds:.3}\"", cases.len())
}

/// XML has no way to write most control characters, so those are spelt out.
fn escaped(text: &str) -> String {
    let one = |c: char| match c {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '"' => "&quot;".to_owned(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(one).collect()
}

/// Tests read more files than their pipelines name, so only an earlier report is ever replaced.
pub fn check_path(path: &Path, pipelines: &[std::path::PathBuf], params: &crate::cli::Params) -> Result<(), String> {
    for pipeline in pipelines.iter().filter_map(|file| weir_engine::Pipeline::load(file, &params.load_options()).ok()) {
        pipeline.check_output(path).map_err(|error| error.to_string())?;
    }
    let text = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    let is_report = String::from_utf8_lossy(&text).contains("<testsuite");
    if is_report || text.is_empty() {
        return Ok(());
    }
    Err(format!("{} exists, and is not a JUnit report to replace", path.display()))
}
