//! The words of a form: labels as a person would write them, and messages that speak of those rather than of YAML.

use serde_json::Value;
use weir_engine::Problem;

/// Settings that many kinds have, whose names say too little.
const LABELS: [(&str, &str); 11] = [
    ("by", "Group by"),
    ("where", "Condition"),
    ("having", "Keep only if"),
    ("emit", "Output fields"),
    ("aggregate", "Compute"),
    ("ttl", "Forget a key after"),
    ("timezone", "Time zone"),
    ("params", "Parameters"),
    ("logsources", "Log sources"),
    ("functions", "Own functions"),
    ("from", "From"),
];
const WORDS: [(&str, &str); 8] = [
    ("tls", "TLS"),
    ("url", "URL"),
    ("id", "ID"),
    ("sql", "SQL"),
    ("json", "JSON"),
    ("min", "minimum"),
    ("max", "maximum"),
    ("stddev", "standard deviation"),
];

/// A name as a label, such as "Client ID" for `client_id`.
pub fn label(key: &str) -> String {
    let spelled = |list: &[(&str, &str)], name: &str| {
        list.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).to_owned())
    };
    let words =
        || key.split('_').map(|word| spelled(&WORDS, word).unwrap_or(word.to_owned())).collect::<Vec<_>>().join(" ");
    capitalised(&spelled(&LABELS, key).unwrap_or_else(words))
}

/// A setting's label: its schema's `title`, or else its name.
pub fn label_of(key: &str, schema: &Value) -> String {
    schema["title"].as_str().map_or_else(|| label(key), str::to_owned)
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The message, and then the help.
pub fn problem_text(problem: &Problem) -> String {
    // The system's number for an error tells a reader nothing that its words do not.
    let message = problem.message.rsplit_once(" (os error ").filter(|(_, rest)| rest.len() <= 6);
    let message = message.map_or(&*problem.message, |(words, _)| words);
    match &problem.help {
        Some(help) if help.starts_with(char::is_uppercase) => format!("{message}. {help}"),
        Some(help) => format!("{message}; {help}"),
        None => message.to_owned(),
    }
}

/// A problem in the words of a form with these `properties`.
pub fn problem_in_form(problem: &Problem, properties: &Value) -> String {
    // A mistake inside an expression names fields, which may be called the same as settings.
    let text = problem_text(problem);
    let text = if problem.range.is_some() { text } else { in_form(&text, properties) };
    // A file's name keeps its case.
    let begins_with_name = text.split(' ').next().is_some_and(|word| word.contains(['.', '/', '_']));
    if begins_with_name { text } else { capitalised(&text) }
}

/// Rewrites the YAML that a text cites: `size` becomes its label, and "as in `by: [id]`" becomes "as in `id`".
pub fn in_form(text: &str, properties: &Value) -> String {
    let mut said = String::new();
    for (index, piece) in text.split('`').enumerate() {
        let (key, value) = piece.split_once(": ").map_or((piece, None), |(key, value)| (key, Some(value)));
        let bare = |value: &str| {
            let inside = |[open, close]: [char; 2]| value.strip_prefix(open)?.strip_suffix(close);
            inside(['[', ']']).or_else(|| inside(['{', '}'])).unwrap_or(value).to_owned()
        };
        let is_of_field = said.ends_with("field ") || said.ends_with("port ") || said.ends_with("gains ");
        let known = properties.get(key).or((key == "from").then_some(&Value::Null)).filter(|_| !is_of_field);
        said += &match (known.map(|schema| label_of(key, schema)), value) {
            _ if index % 2 == 0 => piece.to_owned(),
            // A form has a row for each item of a list.
            (None, _) if said.ends_with("as in ") && piece.starts_with('[') && piece.contains(", ") => {
                format!("`{}`", bare(piece).replace(", ", "` and `"))
            }
            (None, _) => format!("`{piece}`"),
            (Some(label), None) => format!("“{label}”"),
            (Some(_), Some(_)) if key == "from" => "a wire to each input".to_owned(),
            (Some(_), Some(value)) if said.ends_with("as in ") || said.ends_with("such as ") => {
                format!("`{}`", bare(value))
            }
            (Some(label), Some("true")) => format!("“{label}”"),
            (Some(label), Some(value)) => format!("`{}` in “{label}”", bare(value)),
        };
    }
    said.replace("write a wire", "draw a wire").replace("name them as in a wire", "draw a wire")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cited_yaml_becomes_the_words_of_the_form() {
        let properties = json!({"by": {}, "follow": {"title": "Follow as it grows"}, "type": {}});
        for (text, said) in [
            ("without `by`, name some, as in `by: [id]`", "without “Group by”, name some, as in `id`"),
            ("the bounds, as in `[0s, 10m]`", "the bounds, as in `0s` and `10m`"),
            ("name them as in `from: {a: x, b: y}`", "draw a wire to each input"),
            ("it needs `follow: true`", "it needs “Follow as it grows”"),
            ("there is no field `type`; try `type: left`", "there is no field `type`; try `left` in “Type”"),
        ] {
            assert_eq!(in_form(text, &properties), said);
        }
        assert_eq!(label("client_id"), "Client ID");
    }
}
