//! Reads EPL statements. What is outside the supported subset is refused here by name, where that is possible.

mod from;
mod query;

use std::ops::Range;

use weir_core::{
    event::{Field, Value},
    expr::{Dialect, Params, Parser, TokenKind, placeholders},
    fault::TextError,
};

pub use self::{
    from::{From, JoinKind, Origin, StreamSyntax, WindowName, WindowSyntax},
    query::{Insert, Item, OutputMode, OutputSyntax, Query},
};

type Read<T> = Result<T, TextError>;

/// A name, and where it stands.
pub type Named = (String, Range<usize>);

pub struct StatementSyntax {
    /// From `@name('x')`.
    pub name: Option<Named>,
    pub range: Range<usize>,
    pub body: Read<Body>,
}

pub enum Body {
    /// `longs` names the int fields that were declared as `long`.
    Schema {
        name: Named,
        fields: Vec<Field>,
        longs: Vec<String>,
    },
    Query(Box<Query>),
}

/// Every statement of a text. A mistake in one doesn't keep the others from being read.
pub fn parse(text: &str, params: &Params) -> Vec<StatementSyntax> {
    let mut parser = Parser::new(text, Dialect::Epl, params);
    let mut statements = Vec::new();
    while !parser.is_at_end() {
        if parser.eat(";") {
            continue;
        }
        let start = parser.offset();
        let mark = parser.mark();
        let mut name = None;
        let body = annotations(&mut parser, &mut name).and_then(|()| body(&mut parser));
        let body = body.map_err(|error| {
            parser.rewind(mark);
            skip_statement(&mut parser).unwrap_or(error)
        });
        statements.push(StatementSyntax { name, range: parser.range_from(start), body });
    }
    statements
}

/// The statements of a text, for their shape alone, without knowing its parameters' values.
pub fn outline(text: &str) -> Vec<StatementSyntax> {
    parse(text, &placeholders(text).map(|(_, name)| (name.to_owned(), Value::Int(1))).collect())
}

/// Moves to the end of a statement. Gives the error for anything on the way that expressions can't hold.
fn skip_statement(parser: &mut Parser<'_>) -> Option<TextError> {
    let mut found = None;
    while !parser.is_at_end() && !parser.is(";") {
        let start = parser.offset();
        if parser.eat_all(&["(", "select"]) {
            found.get_or_insert(unsupported(parser.range_from(start), "a subquery", "join the streams instead"));
        } else if parser.eat_all(&["=", ">"]) {
            found.get_or_insert(unsupported(parser.range_from(start), "a lambda expression", ""));
        } else {
            parser.advance();
        }
    }
    found
}

fn unsupported(range: Range<usize>, what: &str, help: &str) -> TextError {
    TextError::new(range, format!("{what} is not supported")).with_help((!help.is_empty()).then(|| help.to_owned()))
}

/// Refuses the first of these constructs that comes next. Each is its opening words and its name.
fn refuse(parser: &mut Parser<'_>, constructs: &[(&[&str], &str)]) -> Read<()> {
    let start = parser.offset();
    match constructs.iter().find(|(words, _)| parser.eat_all(words)) {
        Some((_, what)) => Err(unsupported(parser.range_from(start), what, "")),
        None => Ok(()),
    }
}

fn list<T>(parser: &mut Parser<'_>, mut item: impl FnMut(&mut Parser<'_>) -> Read<T>) -> Read<Vec<T>> {
    let mut items = vec![item(parser)?];
    while parser.eat(",") {
        items.push(item(parser)?);
    }
    Ok(items)
}

fn annotations(parser: &mut Parser<'_>, name: &mut Option<Named>) -> Read<()> {
    while parser.eat("@") {
        let (annotation, range) = parser.name("an annotation")?;
        match annotation.to_lowercase().as_str() {
            "name" => *name = Some(annotation_text(parser)?),
            "description" => _ = annotation_text(parser)?,
            // These say who may see a type, which here is always every statement of the node.
            "public" | "buseventtype" => {}
            _ => return Err(unsupported(range, &format!("the annotation `@{annotation}`"), "")),
        }
    }
    Ok(())
}

fn annotation_text(parser: &mut Parser<'_>) -> Read<Named> {
    parser.expect("(")?;
    parser.eat_all(&["value", "="]);
    let TokenKind::Literal(Value::String(text)) = parser.peek().kind.clone() else {
        return Err(parser.expected("text in quotes"));
    };
    let range = parser.advance().range;
    if parser.text()[range.clone()].contains("${") {
        return Err(TextError::new(range, "an annotation cannot hold a parameter"));
    }
    parser.expect(")")?;
    Ok((text.into_owned(), range))
}

fn body(parser: &mut Parser<'_>) -> Read<Body> {
    refuse(
        parser,
        &[
            (&["create", "window"], "a named window"),
            (&["create", "table"], "a table"),
            (&["into", "table"], "a table"),
            (&["create", "variable"], "a variable"),
            (&["create", "constant"], "a variable"),
            (&["create", "context"], "a context"),
            (&["context"], "a context"),
            (&["create", "index"], "an index"),
            (&["create", "variant"], "a variant stream"),
            (&["create", "dataflow"], "a dataflow"),
            (&["create", "expression"], "a declared expression"),
            (&["expression"], "a declared expression"),
            (&["on"], "an `on` statement"),
            (&["update"], "`update`"),
            (&["delete"], "`delete`"),
            (&["module"], "`module`"),
            (&["import"], "`import`"),
            (&["uses"], "`uses`"),
        ],
    )?;
    let body = if parser.eat("create") { schema(parser)? } else { Body::Query(Box::new(query::read(parser)?)) };
    if parser.is_at_end() || parser.is(";") { Ok(body) } else { Err(parser.expected("`;`")) }
}

/// What follows `create`.
fn schema(parser: &mut Parser<'_>) -> Read<Body> {
    let _representation = ["map", "objectarray", "json"].iter().any(|word| parser.eat(word));
    parser.expect("schema")?;
    let name = parser.name("the schema's name")?;
    parser.eat("as");
    parser.expect("(")?;
    let mut fields: Vec<Field> = Vec::new();
    let mut longs = Vec::new();
    while !parser.eat(")") {
        if !fields.is_empty() && !parser.eat(",") {
            return Err(parser.expected("`,` or `)`"));
        }
        let (field, range) = parser.name("a field's name")?;
        if fields.iter().any(|known| known.name == field) {
            return Err(TextError::new(range, format!("the field `{field}` is declared twice")));
        }
        longs.extend((parser.is("long") || parser.is("bigint")).then(|| field.clone()));
        fields.push(Field::new(field, parser.type_name()?));
        refuse(parser, &[(&["["], "an array field")])?;
    }
    refuse(
        parser,
        &[
            (&["inherits"], "`inherits`"),
            (&["copyfrom"], "`copyfrom`"),
            (&["starttimestamp"], "`starttimestamp`"),
            (&["endtimestamp"], "`endtimestamp`"),
        ],
    )?;
    Ok(Body::Schema { name, fields, longs })
}
