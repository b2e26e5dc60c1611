use std::sync::Arc;

use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};
use weir_core::event::{Field, Schema, Type, time_text::TimeReader};

use super::*;
use crate::{
    chunks::{Chunks, Content, Pace, Position},
    decoded::{Decoded, Placement},
    limits::NESTING,
    stamps::Timing,
    text::Text,
    words::levels,
};

const FIELDS: [(&str, Type); 5] = [
    ("i", Type::Int),
    ("f", Type::Float),
    ("s", Type::String),
    ("b", Type::Bool),
    ("a rather long name é", Type::Json),
];

fn decoder(fields: &[(&str, Type)]) -> JsonDecoder {
    let schema = Schema::open(fields.iter().map(|(name, ty)| Field::new(*name, *ty)).collect());
    JsonDecoder::new(
        Arc::new(schema),
        Timing {
            gathers_evidence: false,
            fields: Vec::new(),
            reader: TimeReader::new(TimeZone::UTC),
            may_be_absent: false,
            from_folders: Vec::new(),
        },
    )
}

fn decode(decoder: &JsonDecoder, text: &str) -> Decoded {
    Text::with(text.into(), |text, _| decoder.decode(text, 1, Placement::default()))
}

fn random_value(random: &mut fastrand::Rng, ty: Type, depth: usize) -> Json {
    let types = [Type::Int, Type::Float, Type::String, Type::Bool, Type::Json];
    let any = |random: &mut fastrand::Rng| {
        let ty = types[random.usize(..if depth < 3 { 5 } else { 4 })];
        random_value(random, ty, depth + 1)
    };
    match ty {
        _ if random.u8(..10) == 0 => Json::Null,
        Type::Int => json!(random.i64(..) >> random.u8(..64)),
        Type::Float if random.bool() => json!(f64::from(random.i32(..) >> random.u8(..32)) / 100.0),
        Type::Float if random.bool() => json!((random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))),
        Type::Float => json!(random.i64(..) >> random.u8(..64)),
        Type::Bool => json!(random.bool()),
        Type::Json if random.bool() => (0..random.usize(..3)).map(|_| any(random)).collect(),
        Type::Json => (0..random.usize(..3)).map(|n| (format!("k{n}"), any(random))).collect(),
        _ => {
            let letters = ['a', 'b', 'c', ' ', 'é', '😀', '"', '\\', '\n', '}', ',', '\u{1}'];
            let usable = if random.bool() { 5 } else { letters.len() };
            json!(
                (0..[random.usize(..6), random.usize(..20), random.usize(..60)][random.usize(..3)])
                    .map(|_| letters[random.usize(..usable).min(random.usize(..usable))])
                    .collect::<String>()
            )
        }
    }
}

/// Mostly of one template, as real lines are.
fn random_line(random: &mut fastrand::Rng) -> String {
    let mut fields = FIELDS.to_vec();
    if random.u8(..6) == 0 {
        random.shuffle(&mut fields);
        fields.truncate(random.usize(..6));
    }
    let object: Json = fields.iter().map(|(name, ty)| (*name, random_value(random, *ty, 0))).collect();
    if random.u8(..6) == 0 { format!(" {object:#} ").replace('\n', " ") } else { object.to_string() }
}

fn damaged(random: &mut fastrand::Rng, line: &str) -> String {
    let alphabet: Vec<char> = "{}[]\",:\\ \t-+.0019eEutnf\u{0}é".chars().collect();
    let mut line: Vec<char> = line.chars().collect();
    for _ in 0..random.usize(..3) {
        let at = random.usize(..=line.len());
        let end = (at + random.usize(..2)).min(line.len());
        line.splice(at..end, random.bool().then(|| alphabet[random.usize(..alphabet.len())]));
    }
    line.into_iter().collect()
}

fn rounds(usual: u64) -> u64 {
    std::env::var("WEIR_FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

#[test]
fn columns_equal_serde_jsons_whether_decoded_at_once_or_later() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: Vec<String> = (0..1_500).map(|_| random_line(&mut random)).collect();
    let decoder = decoder(&FIELDS);
    // Reading the first batch's columns puts them in demand for the second.
    let [later, at_once] = [(); 2].map(|()| {
        let events = decode(&decoder, &lines.join("\r\n")).events;
        let columns: Vec<_> = (0..FIELDS.len()).map(|index| events.column(index).clone()).collect();
        assert!((0..lines.len()).all(|row| events.raw(row) == Some(lines[row].trim())));
        columns
    });
    for (index, (name, ty)) in FIELDS.into_iter().enumerate() {
        assert_eq!(later[index].array().to_data(), at_once[index].array().to_data(), "{name}");
        for (line, value) in lines.iter().zip(at_once[index].values()) {
            let expected = serde_json::from_str::<Json>(line).unwrap()[name].take();
            let expected = if ty == Type::Float { json!(expected.as_f64()) } else { expected };
            assert_eq!(
                serde_json::from_str::<Json>(&weir_core::event::json::text_of(&value)).unwrap(),
                expected,
                "{line}"
            );
        }
    }
}

/// `WEIR_FUZZ_ROUNDS` makes it run longer.
#[test]
fn damaged_lines_are_refused_exactly_when_serde_json_refuses_them() {
    for seed in 0..rounds(40) {
        let mut random = fastrand::Rng::with_seed(seed);
        let sound = random_line(&mut random);
        let lines: Vec<String> = (0..100).map(|_| damaged(&mut random, &sound)).collect();
        let text = lines.join("\n");
        let is_object = |line: &str| {
            line.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()
        };
        let numbers = |test: &dyn Fn(&str) -> bool| -> Vec<u64> {
            (1..).zip(&lines).filter(|(_, line)| test(line)).map(|(number, _)| number).collect()
        };
        let at_level = |fields| {
            let mut decoder = decoder(fields);
            decoder.level = levels()[seed as usize % 2];
            decoder
        };
        let decoded = decode(&at_level(&[]), &text);
        let accepted: Vec<u64> = decoded.events.keys().iter().map(|key| key.offset()).collect();
        assert_eq!(accepted, numbers(&is_object), "seed {seed}");
        let refused: Vec<u64> = decoded.unreadable.iter().map(|record| record.line).collect();
        assert_eq!(refused, numbers(&|line| !is_object(line) && !line.trim().is_empty()), "seed {seed}");

        let typed = at_level(&FIELDS);
        let [later, at_once] = [(); 2].map(|()| {
            let events = decode(&typed, &text).events;
            (0..FIELDS.len()).map(|index| events.column(index).array().to_data()).collect::<Vec<_>>()
        });
        assert_eq!(later, at_once, "seed {seed}");
        drop(records(&format!("[{text}]"), &[]));
    }
}

#[test]
fn lines_that_differ_only_deep_inside_or_in_their_blanks_are_read_whole() {
    let values =
        [r#"{"a":[1,"x"],"b":{}}"#, r#"{"a":[-2.5,"y"],"b":{}}"#, r#"{"a":[],"b":{"c":true}}"#, "[false]", "7"];
    let line = |n: usize| {
        format!("{}{{\"j\":{},\"i\":{n}}}{}", ["", " "][n % 7 / 6], values[n % 5], ["\n", " \r\n"][n % 11 / 10])
    };
    let text: String = (0..300).map(line).collect();
    let decoder = decoder(&[("j", Type::Json), ("i", Type::Int)]);
    for _ in 0..2 {
        let events = decode(&decoder, &text).events;
        assert_eq!(events.len(), 300);
        for row in 0..300 {
            assert_eq!(events.raw(row), Some(line(row).trim()));
            assert_eq!(events.column(0).get(row).to_string(), values[row % 5]);
            assert_eq!(events.column(1).get(row), (row as i64).into());
        }
    }
}

#[test]
fn a_value_of_the_wrong_type_is_converted_or_refused_even_if_nothing_reads_it() {
    let text = "{\"i\":1}\n{\"i\":\"2\"}\n{\"i\":3.0}\n{\"i\":3.5}\n{\"i\":\"x\"}\n{\"s\":[]}\n{\"i\":\"x\",\"i\":7}";
    let decoded = decode(&decoder(&FIELDS), text);
    assert_eq!(decoded.events.column(0).values().collect::<Vec<_>>(), [1.into(), 2.into(), 3.into(), 7.into()]);
    assert_eq!(decoded.events.json(1), r#"{"i":"2"}"#);
    let reasons: Vec<_> = decoded.unreadable.iter().map(|record| (record.line, record.reason.as_str())).collect();
    assert_eq!(reasons[0], (4, "the field `i` should be an int, but is `3.5`"));
    assert_eq!(reasons[2], (6, "the field `s` should be a string, but is `[]`"));
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth: usize| format!("{{\"a\":{}{}}}\n", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let decoded = decode(&decoder(&[]), &[nested(NESTING), nested(NESTING + 1), nested(200_000)].concat());
    assert_eq!((decoded.events.len(), decoded.unreadable.len()), (1, 2));
    assert_eq!(decoded.unreadable[1].reason, "lists and objects lie more than 256 deep");
}

fn records(document: &str, path: &[&str]) -> std::io::Result<String> {
    let stream = Box::new(std::io::Cursor::new(document.to_owned()));
    let path = path.iter().map(|name| (*name).to_owned()).collect();
    let mut chunks = DocumentChunks::new(stream, path, Pace::Bytes(40), Position::default())?;
    let mut lines = Vec::new();
    while let Some(Content::Text(text)) = chunks.next()?.map(|chunk| chunk.content) {
        lines.extend(text);
    }
    Ok(String::from_utf8_lossy(&lines).into_owned())
}

#[test]
fn documents_give_their_records_as_lines() {
    let mut random = fastrand::Rng::with_seed(3);
    let list: Vec<Json> = (0..200).map(|_| serde_json::from_str(&random_line(&mut random)).unwrap()).collect();
    let lines: String = list.iter().map(|record| format!("{record}\n")).collect();
    assert_eq!(records(&format!("{:#}", json!(list)), &[]).unwrap(), lines);
    let wrapped = json!({"n": 1, "skip": [{"rows": "]"}], "data": {"rows": list, "after": {}}, "z": null});
    assert_eq!(
        document::lists_in(Box::new(std::io::Cursor::new(wrapped.to_string()))).last().unwrap().path,
        ["data", "rows"]
    );
    assert_eq!(records(&format!("{wrapped:#}{wrapped}"), &["data", "rows"]).unwrap(), lines.repeat(2));
    assert_eq!(records("[{\"a\": 1 2}, 7]", &[]).unwrap(), "{\"a\":1 2}\n7\n");
    assert_eq!(records("[{}, ", &[]).unwrap_err().to_string(), "the JSON is cut short after record 1");
    assert!(records("{\"other\": []}", &["rows"]).unwrap_err().to_string().contains("no list at `rows`"));
}
