//! `create context …`

use weir_core::expr::{Ast, Parser};

use super::{Body, Named, Read, StreamSyntax, from, list, values};
use crate::pattern::Calendar;

/// The words that may follow a stream in a context's definition.
const KEYWORDS: [&str; 4] = ["initiated", "terminated", "end", "granularity"];

/// One way to divide. A nested context has several.
pub struct LevelSyntax {
    pub name: Named,
    pub division: Division,
    pub end: Option<BoundarySyntax>,
}

pub enum Division {
    Keyed { keys: Vec<(Vec<Ast>, StreamSyntax)>, starts: Vec<StreamSyntax> },
    Hashed { hashes: Vec<(Ast, StreamSyntax)>, granularity: Ast, preallocates: bool },
    Categories { groups: Vec<(Ast, Named)>, stream: Box<StreamSyntax> },
    Timed { starts_now: bool, start: Option<BoundarySyntax>, overlaps: bool, distinct: Vec<Ast> },
}

/// What starts or ends a partition.
pub enum BoundarySyntax {
    After(Ast),
    At(Vec<Calendar>),
    Event { stream: Box<StreamSyntax>, is_inclusive: bool },
}

pub fn read(parser: &mut Parser<'_>) -> Read<Body> {
    let name = parser.name("the context's name")?;
    parser.eat("as");
    if !parser.is("context") {
        return Ok(Body::Context(name.clone(), vec![level(name, parser)?]));
    }
    let levels = list(parser, |parser| {
        parser.expect("context")?;
        let name = parser.name("the context's name")?;
        parser.eat("as");
        level(name, parser)
    })?;
    Ok(Body::Context(name, levels))
}

/// Items with commas between, up to a comma that begins the next level.
fn parts<T>(parser: &mut Parser<'_>, mut item: impl FnMut(&mut Parser<'_>) -> Read<T>) -> Read<Vec<T>> {
    let mut items = vec![item(parser)?];
    while !parser.is_ahead(1, "context") && parser.eat(",") {
        items.push(item(parser)?);
    }
    Ok(items)
}

fn eat_with_by(parser: &mut Parser<'_>, word: &str) -> bool {
    parser.eat_all(&[word, "by"]) || parser.eat(word)
}

fn from_stream(parser: &mut Parser<'_>) -> Read<StreamSyntax> {
    parser.expect("from")?;
    from::stream(parser, &KEYWORDS)
}

fn level(name: Named, parser: &mut Parser<'_>) -> Read<LevelSyntax> {
    let division = if eat_with_by(parser, "partition") {
        let keys = parts(parser, |parser| {
            let keys = parser.expressions()?.iter().flat_map(Ast::conjuncts).cloned().collect();
            Ok((keys, from_stream(parser)?))
        })?;
        let is_initiated = eat_with_by(parser, "initiated");
        let starts = if is_initiated { parts(parser, |parser| from::stream(parser, &KEYWORDS))? } else { Vec::new() };
        Division::Keyed { keys, starts }
    } else if eat_with_by(parser, "coalesce") {
        let hashes = parts(parser, |parser| Ok((parser.expression()?, from_stream(parser)?)))?;
        parser.expect("granularity")?;
        Division::Hashed { hashes, granularity: parser.expression()?, preallocates: parser.eat("preallocate") }
    } else if parser.is("group") {
        let groups = list(parser, |parser| {
            parser.expect("group")?;
            parser.eat("by");
            let condition = parser.expression()?;
            parser.expect("as")?;
            Ok((condition, parser.name("a name for the category")?))
        })?;
        Division::Categories { groups, stream: Box::new(from_stream(parser)?) }
    } else {
        timed(parser)?
    };
    let may_end = matches!(division, Division::Keyed { .. } | Division::Timed { .. });
    let ends = may_end && (eat_with_by(parser, "terminated") || parser.eat("end"));
    Ok(LevelSyntax { name, division, end: ends.then(|| boundary(parser)).transpose()? })
}

fn timed(parser: &mut Parser<'_>) -> Read<Division> {
    let overlaps = eat_with_by(parser, "initiated");
    if !overlaps && !parser.eat("start") {
        return Err(parser.expected("`partition by`, `coalesce by`, `group`, `start` or `initiated by`"));
    }
    let distinct = if parser.eat("distinct") { values::enclosed(parser, ["(", ")"])? } else { Vec::new() };
    let starts_now = parser.eat_all(&["@", "now"]);
    let start = (!starts_now || (overlaps && parser.eat("and"))).then(|| boundary(parser)).transpose()?;
    Ok(Division::Timed { starts_now, start, overlaps, distinct })
}

fn boundary(parser: &mut Parser<'_>) -> Read<BoundarySyntax> {
    if parser.eat("after") {
        return parser.period().map(BoundarySyntax::After);
    }
    if parser.is("(") {
        return parts(parser, crontab).map(BoundarySyntax::At);
    }
    let mut stream = Box::new(from::stream(parser, &KEYWORDS)?);
    let is_inclusive = parser.eat_all(&["@", "inclusive"]);
    if is_inclusive {
        stream.alias = from::alias(parser, &KEYWORDS)?;
    }
    Ok(BoundarySyntax::Event { stream, is_inclusive })
}

pub fn crontab(parser: &mut Parser<'_>) -> Read<Calendar> {
    parser.expect("(")?;
    let calendar = Calendar::read(parser)?;
    parser.expect(")").map(|()| calendar)
}
