//! What an editor needs for expressions: the functions to offer, the tokens to colour, and values to preview.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
};

use crate::{
    event::{Batch, Column, Key, Record, Schema, Type, Value, json, time},
    expr::{self, Checker, Dialect, EventExpr, Params, TokenKind, aggregate::AGGREGATES},
    fault::TextError,
};

/// A function or an aggregate. A name with several signatures has an entry for each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    pub name: &'static str,
    pub aliases: Vec<&'static str>,
    /// The heading that the reference lists the function under, such as "Text" or "Aggregates".
    pub group: &'static str,
    pub signature: String,
    pub help: &'static str,
    pub example: &'static str,
    /// The example's value as JSON, unless that depends on the node it is in.
    pub result: Option<&'static str>,
}

/// The group of the functions that need many events.
pub const AGGREGATES_GROUP: &str = "Aggregates";

/// The functions that nodes supply: signature, help and example.
const OF_EVENTS: [(&str, &str, &str); 6] = [
    (
        "event_time() -> timestamp",
        "The event's time. In a rule or a join, `event_time(a)` is that of the event named `a`.",
        "hour(event_time())",
    ),
    (
        "event_start() -> timestamp",
        "When the event began. That is its time, unless it is an interval such as a rule's result.",
        "event_time() - event_start() > 5m",
    ),
    (
        "probability() -> float",
        "The chance that the event happened: 1 for a certain one. In a `pattern` or a `join`, `probability(a)` is \
         that of the event named `a`.",
        "probability() > 0.9",
    ),
    (
        "probability_low() -> float",
        "The lower end of the 95% confidence interval of a probability that was estimated, or else the probability.",
        "probability_low() > 0.5",
    ),
    ("probability_high() -> float", "The upper end of that interval.", "probability_high() - probability_low()"),
    (
        "lag(value: any, [events: int], [default: any]) -> any",
        "In a `state` node, the value as it was so many events ago (1) for this key. Until then it is the default.",
        "price - lag(price)",
    ),
];

/// Every function and aggregate, in the order of the reference.
pub fn functions() -> &'static [Function] {
    static ALL: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let of_events = OF_EVENTS.into_iter().map(|(signature, help, example)| Function {
            name: signature.split('(').next().unwrap_or_default(),
            aliases: Vec::new(),
            group: "Events",
            signature: signature.to_owned(),
            help,
            example,
            result: None,
        });
        let documented = expr::functions::all().iter().filter(|function| !function.help().is_empty());
        let scalars = documented.map(|function| Function {
            name: function.name(),
            aliases: function.names[1..].to_vec(),
            group: function.group,
            signature: function.usage(function.name()),
            help: function.help(),
            example: function.example().0,
            result: Some(function.example().1),
        });
        let aggregates = AGGREGATES.iter().map(|aggregate| Function {
            name: aggregate.name,
            aliases: aggregate.aliases.to_vec(),
            group: AGGREGATES_GROUP,
            signature: aggregate.signature.to_owned(),
            help: aggregate.doc,
            example: aggregate.example.0,
            result: Some(aggregate.example.1),
        });
        of_events.chain(aggregates).chain(scalars).collect()
    });
    &ALL
}

/// What a piece of text is, for choosing its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Token {
    Keyword,
    Function,
    Field,
    /// A number or a duration.
    Number,
    Text,
    Parameter,
    Symbol,
    Comment,
    Invalid,
}

const SQL_KEYWORDS: &str = "and as between case distinct else end escape false filter from ilike in interval is like \
    not null or regexp rlike then true when where";
const PATTERN_KEYWORDS: &str = "every timer until while";
const EPL_KEYWORDS: &str = "after all asc by create define desc events first full group having inner insert into join \
    last left limit match_recognize matches measures offset on order outer output partition pattern right rstream \
    schema select snapshot unidirectional";

/// The tokens of any text, however wrong, in order. `format` is its setting's, such as `expression`, `pattern` or
/// `epl`. Only white space lies between them.
pub fn tokens(text: &str, format: &str) -> Vec<(Range<usize>, Token)> {
    let params = expr::placeholders(text).map(|(_, name)| (name.to_owned(), Value::Null)).collect();
    let all = expr::tokenize(text, if format == "epl" { Dialect::Epl } else { Dialect::Sql }, &params);
    let keywords = match format {
        "epl" => &[SQL_KEYWORDS, PATTERN_KEYWORDS, EPL_KEYWORDS][..],
        "pattern" => &[SQL_KEYWORDS, PATTERN_KEYWORDS],
        _ => &[SQL_KEYWORDS],
    };
    let mut tokens: Vec<(Range<usize>, Token)> = Vec::new();
    for pair in all.windows(2) {
        let written = &text[pair[0].range.clone()];
        let next = &pair[1].kind;
        let is_unit = || time::is_unit(written.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default());
        let is_keyword =
            || keywords.iter().flat_map(|list| list.split(' ')).any(|word| word.eq_ignore_ascii_case(written));
        let token = match &pair[0].kind {
            TokenKind::Word if matches!(tokens.last(), Some((_, Token::Number))) && is_unit() => Token::Number,
            TokenKind::Word if is_keyword() => Token::Keyword,
            TokenKind::Word if *next == TokenKind::Symbol("(") => Token::Function,
            TokenKind::Word | TokenKind::QuotedName(_) => Token::Field,
            TokenKind::Literal(_) if written.starts_with('$') => Token::Parameter,
            TokenKind::Literal(Value::String(_)) => Token::Text,
            TokenKind::Literal(_) => Token::Number,
            TokenKind::Symbol(_) => Token::Symbol,
            TokenKind::Comment => Token::Comment,
            TokenKind::Invalid(_) | TokenKind::End => Token::Invalid,
        };
        tokens.push((pair[0].range.clone(), token));
    }
    tokens
}

/// What an expression gives for some events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preview {
    pub ty: Type,
    /// For each event, its value as JSON or why it has none.
    pub values: Vec<Result<String, String>>,
}

/// Evaluates an expression on events of this schema, each given as its time in microseconds and its JSON object.
/// The error is the first thing wrong with the text.
pub fn preview<'e>(
    text: &str,
    schema: &Schema,
    params: &serde_json::Map<String, serde_json::Value>,
    events: impl IntoIterator<Item = (i64, &'e str)>,
) -> Result<Preview, String> {
    let describe =
        |error: TextError| error.help.iter().fold(error.message, |message, help| format!("{message}; {help}"));
    let params: Params =
        params.iter().map(|(name, value)| (name.clone(), json::value(&value.to_string()).into_owned())).collect();
    let ast = expr::parse(text, Dialect::Sql, &params).map_err(describe)?;
    let schema = Arc::new(schema.clone());
    let mut checker = Checker::new(Dialect::Sql);
    let Some(compiled) = EventExpr::compile(&ast, &schema, &mut checker) else {
        return Err(checker.errors.into_iter().next().map(describe).unwrap_or_default());
    };
    let record = |(time, object): (i64, &str)| Record::of_json(Key::of_event(time, 0, 0), object.to_owned());
    let mut batch = Batch::from_records(&schema, &events.into_iter().map(record).collect::<Vec<_>>());
    if schema.uncertainty.of_occurrence {
        let shown = batch.unlisted_column(crate::chance::Probability::COLUMN);
        batch = batch.with_probabilities(shown.values().map(|value| value.as_f64().unwrap_or(1.0)).collect());
    }
    // JSON has no timestamps, so those fields are text that must be read again.
    let times =
        schema.fields.iter().enumerate().filter(|(_, field)| field.ty == Type::Timestamp).map(|(index, field)| {
            let written = batch.unlisted_column(&field.name);
            let read = written.values().map(|value| expr::read_time(&value).map_or(Value::Null, Value::Timestamp));
            (index, Column::from_values(Type::Timestamp, read))
        });
    let values = compiled.evaluate(&batch.clone().with_columns(schema.clone(), times));
    let value = |row| values.get(row).map(|value| json::text_of(&value)).map_err(str::to_owned);
    Ok(Preview { ty: compiled.ty(), values: (0..batch.len()).map(value).collect() })
}

#[cfg(test)]
mod tests {
    use crate::event::Field;

    use super::*;

    #[test]
    fn half_written_text_is_coloured() {
        use Token::*;
        let text = "upper(\"é b\") in (${x}, 5 min) -- why\n or 'open";
        let (ranges, kinds): (Vec<_>, Vec<_>) = tokens(text, "expression").into_iter().unzip();
        let expected = [
            Function, Symbol, Field, Symbol, Keyword, Symbol, Parameter, Symbol, Number, Number, Symbol, Comment,
            Keyword, Invalid,
        ];
        assert_eq!(kinds, expected);
        assert_eq!(&text[ranges[2].clone()], "\"é b\"");
    }

    #[test]
    fn a_preview_gives_each_event_its_value_or_its_error() {
        let schema = Schema::closed(vec![Field::new("at", Type::Timestamp), Field::new("n", Type::String)]);
        let params = serde_json::json!({"step": "1m"});
        let events = [(0, r#"{"at":"1970-01-01T00:00:01Z","n":"2"}"#), (0, r#"{"n":"x"}"#)];
        let preview = |text| preview(text, &schema, params.as_object().unwrap(), events);
        let values = preview("at + ${step} + cast(n as int) * 1s").unwrap().values;
        assert_eq!(values, [Ok("\"1970-01-01T00:01:03Z\"".into()), Err("cannot read 'x' as an int".into())]);
        assert_eq!(preview("At").unwrap_err(), "there is no field `At`; did you mean `at`?");
    }
}
