//! InfluxDB's line protocol: `measurement,tag=a field=1.5,other=2i 1710513001000000000`.

use std::borrow::Cow;

use weir_core::event::{Value, json};

use super::{is_digits, quoted};

pub struct Point<'a> {
    measurement: Cow<'a, str>,
    /// The tags, and then the fields.
    values: Vec<(Cow<'a, str>, Value<'a>)>,
    pub has_tags: bool,
    pub time: Option<i64>,
}

impl<'a> Point<'a> {
    pub fn parse(line: &'a str) -> Option<Point<'a>> {
        let (measurement, mut rest) = name(line.trim(), b", ")?;
        let mut values = Vec::new();
        while let Some(tag) = rest.strip_prefix(',') {
            let (key, after) = name(tag, b",= ")?;
            let (value, after) = name(after.strip_prefix('=')?, b", ")?;
            values.push((key, Value::String(value)));
            rest = after;
        }
        let has_tags = !values.is_empty();
        let mut next = Some(rest.strip_prefix(' ')?.trim_start_matches(' '));
        while let Some(field) = next {
            let (key, after) = name(field, b",= ")?;
            let (value, after) = field_value(after.strip_prefix('=')?)?;
            values.push((key, value));
            rest = after;
            next = after.strip_prefix(',');
        }
        let time = if rest.is_empty() { None } else { Some(rest.strip_prefix(' ')?.trim().parse().ok()?) };
        Some(Point { measurement, values, has_tags, time })
    }

    /// A tag and a field may have the same name. The later one gets `_1`, as in InfluxDB's own answers.
    pub fn into_object(self) -> String {
        let mut members = vec![(Cow::Borrowed("measurement"), Value::String(self.measurement))];
        members.extend(self.time.map(|time| ("time".into(), Value::Int(time))));
        let mut taken: foldhash::HashSet<_> = members.iter().map(|(name, _)| name.clone()).collect();
        let mut repeats = 0;
        for (key, value) in self.values {
            let mut name = key.clone();
            while !taken.insert(name.clone()) {
                repeats += 1;
                name = format!("{key}_{repeats}").into();
            }
            members.push((name, value));
        }
        json::object_of(members.iter().map(|(name, value)| (&**name, value.clone()))).to_string()
    }
}

/// The text up to the first of `ends` that no backslash escapes, and the rest. It must not be empty.
fn name<'a>(text: &'a str, ends: &[u8]) -> Option<(Cow<'a, str>, &'a str)> {
    let bytes = text.as_bytes();
    let is_end = |at: &usize| ends.contains(&bytes[*at]) && (*at == 0 || bytes[at - 1] != b'\\');
    let (name, rest) = text.split_at((0..bytes.len()).find(is_end).unwrap_or(bytes.len()));
    (!name.is_empty()).then(|| (unescaped(name, &[',', '=', ' ']), rest))
}

/// A backslash before any other character is itself.
fn unescaped<'a>(text: &'a str, escaped: &[char]) -> Cow<'a, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        plain.push(characters.next_if(|next| character == '\\' && escaped.contains(next)).unwrap_or(character));
    }
    plain.into()
}

fn field_value(text: &str) -> Option<(Value<'_>, &str)> {
    if let Some((inside, rest)) = quoted(text) {
        return Some((Value::String(unescaped(inside, &['"', '\\'])), rest));
    }
    let (bare, rest) = text.split_at(text.find([',', ' ']).unwrap_or(text.len()));
    let whole = bare.strip_suffix(['i', 'u']).filter(|whole| is_digits(whole.strip_prefix('-').unwrap_or(whole)));
    let value = match (bare, whole) {
        ("t" | "T" | "true" | "True" | "TRUE", _) => Value::Bool(true),
        ("f" | "F" | "false" | "False" | "FALSE", _) => Value::Bool(false),
        (_, Some(whole)) => match whole.parse() {
            Ok(int) => Value::Int(int),
            Err(_) => Value::Json(whole.parse::<u64>().ok()?.to_string().into()),
        },
        _ => Value::Float(bare.parse().ok().filter(|float: &f64| float.is_finite())?),
    };
    Some((value, rest))
}
