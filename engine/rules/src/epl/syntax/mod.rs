//! Reads EPL statements. What needs Java is refused here by name, where that is possible.

mod context;
mod create;
mod from;
mod on;
mod output;
mod query;
mod values;

use std::{collections::BTreeSet, ops::Range, rc::Rc};

use weir_core::{
    event::Value,
    expr::{Checker, Dialect, Params, Parser, TokenKind, placeholders},
    fault::{TextError, did_you_mean},
};

use self::values::Values;
pub use self::{
    context::{BoundarySyntax, Division, LevelSyntax},
    create::{ColumnSyntax, NamedWindowSyntax, SchemaSyntax, TypeSyntax, VariableSyntax},
    from::{ContainedSyntax, From, JoinKind, Origin, StreamSyntax, WINDOWS, WindowSyntax},
    on::{ActionSyntax, Assignment, On, OnKind},
    output::{Amount, OutputMode, OutputSyntax, Timing, When},
    query::{Insert, Item, Query, Streams},
    values::{DESCENDING, GROUP_BY, SUBQUERY, SUBQUERY_ROWS, TABLE_ROW, arguments_of, with_named_filter},
};

type Read<T> = Result<T, TextError>;

/// A name, and where it stands.
pub type Named = (String, Range<usize>);

/// The annotations that change no row: they document, tune, or say who may see a name.
const IDLE_ANNOTATIONS: [&str; 13] = [
    "description",
    "public",
    "protected",
    "private",
    "buseventtype",
    "hint",
    "audit",
    "tag",
    "nolock",
    "eventrepresentation",
    "jsonschema",
    "iterableunbound",
    "resilient",
];

pub struct Module {
    pub statements: Vec<StatementSyntax>,
    /// By the number that stands for each in an expression.
    pub subqueries: Vec<Rc<Query>>,
    pub dynamic_names: BTreeSet<String>,
}

pub struct StatementSyntax {
    pub heading: Heading,
    pub range: Range<usize>,
    pub body: Read<Body>,
}

/// What stands before a statement's first word.
#[derive(Default)]
pub struct Heading {
    /// From `@name('x')`.
    pub name: Option<Named>,
    pub priority: Option<i64>,
    pub drops: bool,
    pub context: Option<Named>,
}

pub enum Body {
    Schema(SchemaSyntax),
    Window(NamedWindowSyntax),
    Table(Named, Vec<(Named, ColumnSyntax)>),
    Variable(VariableSyntax),
    Index {
        store: Named,
        fields: Vec<Named>,
        is_unique: bool,
    },
    Context(Named, Vec<LevelSyntax>),
    Query(Box<Query>),
    /// A statement that has done all its work once it is read.
    Nothing,
}

impl StatementSyntax {
    /// Whether it gives rows, or is too wrong to tell.
    pub fn gives_rows(&self) -> bool {
        matches!(self.body, Ok(Body::Query(_) | Body::Window(_)) | Err(_))
    }
}

/// Every statement of a text. A mistake in one doesn't keep the others from being read.
pub fn parse(text: &str, params: &Params) -> Module {
    let mut parser = Parser::new(text, Dialect::Epl, params);
    let values = Rc::new(Values::default());
    parser.extend(values.clone());
    let mut statements = Vec::new();
    while !parser.is_at_end() {
        if parser.eat(";") {
            continue;
        }
        let start = parser.offset();
        let mark = parser.mark();
        let declared = values.declared_count();
        let mut heading = Heading::default();
        let body = read_heading(&mut parser, &mut heading, &values).and_then(|()| body(&mut parser, &values));
        if !matches!(body, Ok(Body::Nothing)) {
            values.keep_declared(declared);
        }
        if body.is_err() {
            parser.rewind(mark);
            skip_statement(&mut parser);
        }
        statements.push(StatementSyntax { heading, range: parser.range_from(start), body });
    }
    Module { statements, subqueries: values.subqueries.take(), dynamic_names: values.dynamic_names.take() }
}

/// The statements of a text, for their shape alone, without knowing its parameters' values.
pub fn outline(text: &str) -> Vec<StatementSyntax> {
    parse(text, &placeholders(text).map(|(_, name)| (name.to_owned(), Value::Int(1))).collect()).statements
}

fn skip_statement(parser: &mut Parser<'_>) {
    while !parser.is_at_end() && !parser.is(";") {
        parser.advance();
    }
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

fn read_heading(parser: &mut Parser<'_>, heading: &mut Heading, values: &Values) -> Read<()> {
    loop {
        if parser.eat("@") {
            annotation(parser, heading)?;
        } else if parser.eat("expression") {
            values.declare(parser)?;
        } else if heading.context.is_none() && parser.eat("context") {
            heading.context = Some(parser.name("a context's name")?);
        } else {
            return Ok(());
        }
    }
}

fn annotation(parser: &mut Parser<'_>, heading: &mut Heading) -> Read<()> {
    let (written, range) = parser.name("an annotation")?;
    match written.to_lowercase().as_str() {
        "name" => heading.name = Some(annotation_text(parser)?),
        "drop" => heading.drops = true,
        "priority" => {
            parser.expect("(")?;
            parser.eat_all(&["value", "="]);
            let priority = parser.expression()?;
            let wrong = || TextError::new(priority.range.clone(), "this must be a fixed whole number");
            heading.priority = Some(Checker::constant_int(Dialect::Epl, &priority).ok_or_else(wrong)?);
            parser.expect(")")?;
        }
        idle if IDLE_ANNOTATIONS.contains(&idle) => {
            if parser.eat("(") && !parser.eat(")") {
                parser.expressions()?;
                parser.expect(")")?;
            }
        }
        other => {
            let help = did_you_mean(other, IDLE_ANNOTATIONS.into_iter().chain(["name", "drop", "priority"]));
            return Err(unsupported(range, &format!("the annotation `@{written}`"), &help.unwrap_or_default()));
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

fn body(parser: &mut Parser<'_>, values: &Values) -> Read<Body> {
    let body = if ["module", "import", "uses"].iter().any(|word| parser.eat(word)) {
        while parser.name("a name").is_ok() && parser.eat(".") {}
        _ = parser.eat("*") || (parser.peek_word().is_some() && parser.name("a name").is_ok());
        Body::Nothing
    } else if parser.eat("create") {
        create::read(parser, values)?
    } else if parser.eat("on") {
        Body::Query(Box::new(on::read(parser)?))
    } else if parser.eat_all(&["update", "istream"]) {
        Body::Query(Box::new(on::amendment(parser)?))
    } else {
        let refused: [(&[&str], &str); 3] = [
            (&["update"], "`update` without `on`, which is a query on demand,"),
            (&["delete"], "`delete` without `on`, which is a query on demand,"),
            (&["inlined_class"], "a Java class"),
        ];
        refuse(parser, &refused)?;
        Body::Query(Box::new(query::read(parser)?))
    };
    if parser.is_at_end() || parser.is(";") { Ok(body) } else { Err(parser.expected("`;`")) }
}
