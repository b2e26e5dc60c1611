//! What the engine, the studio and the command line know of a kind, they ask the kind.

use regex::Regex;

use crate::kinds::kinds;

/// Finds a kind's name in a comparison, as a literal. It reads text, so it misses a name that goes through a variable.
fn comparison() -> Regex {
    let names: Vec<&str> = kinds().iter().map(|kind| kind.name).collect();
    let literal = format!(r#""({})""#, names.join("|"));
    let name = r#"(kind_name|kind\.name|\["kind"\])"#;
    let forms = [
        format!(r"{name}[\w.()]*\s*[=!]=\s*{literal}"),
        format!(r"{literal}\s*[=!]=\s*[\w.]*{name}"),
        format!(r"{literal}\]\s*\.contains\([&\w.]*{name}"),
        format!(r"matches!\([\w.]*{name}[^;]*?{literal}"),
        format!(r"match \(?[\w.]*{name}[^{{]*\{{[^}}]*?{literal}[^\n]*=>"),
    ];
    Regex::new(&forms.join("|")).unwrap()
}

#[test]
fn nothing_outside_a_kind_compares_its_name() {
    let comparison = comparison();
    for offence in [
        r#"node.kind_name != "pipeline""#,
        r#""udp" == node.kind.name"#,
        r#"["chart", "table"].contains(&self.kind_name.as_str())"#,
        r#"matches!(cx.node.kind.name, "filter" | "map")"#,
        "match (node.kind.name, first) {\n(\"file\", None) => read(),",
    ] {
        assert!(comparison.is_match(offence), "{offence}");
    }
    for folder in ["src", "node/src", "../ui/src", "../app/src"] {
        let pattern = format!("{}/{folder}/**/*.rs", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
        let files: Vec<_> = glob::glob(&pattern).unwrap().map(Result::unwrap).collect();
        assert!(!files.is_empty(), "{folder} has moved");
        for file in files {
            let is_test = |part: &str| part.ends_with("tests") || part.ends_with("tests.rs");
            if file.iter().rev().take(3).filter_map(|part| part.to_str()).any(is_test) {
                continue;
            }
            let text = std::fs::read_to_string(&file).unwrap();
            let found = comparison.find(&text).map(|found| found.as_str());
            assert_eq!(found, None, "{} should ask the kind, by a constant of `Kind`", file.display());
        }
    }
}
