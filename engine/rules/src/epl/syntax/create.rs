//! The statements that declare a schema, a named window, a table, a variable or an index.

use weir_core::{
    event::{Type, Value},
    expr::{Ast, Call, Node, Parser, TokenKind},
    fault::TextError,
};

use super::{Body, Item, Named, Read, Values, WindowSyntax, context, from, list, query, refuse, values};

#[derive(Clone)]
pub struct TypeSyntax {
    /// That of a value or of an array's elements, if the name is a plain type's.
    pub ty: Option<Type>,
    /// The name, if it may be that of a schema.
    pub record: Option<Named>,
    pub is_list: bool,
    pub is_long: bool,
}

#[derive(Default)]
pub struct SchemaSyntax {
    pub name: Named,
    pub fields: Vec<(Named, TypeSyntax)>,
    pub inherits: Vec<Named>,
    /// `copyfrom`, or the members of a variant stream.
    pub copies: Vec<Named>,
    pub start_field: Option<Named>,
    pub end_field: Option<Named>,
}

pub struct NamedWindowSyntax {
    /// Its name, and its fields unless it has a model.
    pub schema: SchemaSyntax,
    /// `as select … from Stream`
    pub model: Option<(Vec<Item>, Named)>,
    pub windows: Vec<WindowSyntax>,
    pub is_union: bool,
}

pub enum ColumnSyntax {
    Plain {
        ty: TypeSyntax,
        is_key: bool,
    },
    /// The call has no argument for its type, which is `ty`, or else the schema that `@type` names.
    Aggregate {
        call: Call,
        ty: Option<TypeSyntax>,
    },
}

pub struct VariableSyntax {
    pub name: Named,
    pub ty: TypeSyntax,
    pub is_constant: bool,
    pub value: Option<Ast>,
}

/// What follows `create`.
pub fn read(parser: &mut Parser<'_>, values: &Values) -> Read<Body> {
    refuse(parser, &[(&["dataflow"], "a dataflow"), (&["inlined_class"], "a Java class")])?;
    let _representation = ["map", "objectarray", "json", "avro", "xml"].iter().any(|word| parser.eat(word));
    let is_constant = parser.eat("constant") || parser.eat("const");
    let is_unique = parser.eat("unique");
    if parser.eat("variable") {
        let ty = type_name(parser)?;
        let name = parser.name("the variable's name")?;
        let value = parser.eat("=").then(|| parser.expression()).transpose()?;
        Ok(Body::Variable(VariableSyntax { name, ty, is_constant, value }))
    } else if parser.eat("index") {
        index(parser, is_unique)
    } else if is_constant || is_unique {
        Err(parser.expected(if is_constant { "`variable`" } else { "`index`" }))
    } else if parser.eat("schema") {
        schema(parser).map(Body::Schema)
    } else if parser.eat_all(&["variant", "schema"]) {
        let name = parser.name("the stream's name")?;
        parser.eat("as");
        refuse(parser, &[(&["*"], "a variant stream of any type")])?;
        Ok(Body::Schema(SchemaSyntax { name, copies: names(parser)?, ..SchemaSyntax::default() }))
    } else if parser.eat("window") {
        values.windows.borrow_mut().extend(parser.peek_word().map(str::to_owned));
        named_window(parser).map(Body::Window)
    } else if parser.eat("table") {
        let name = parser.name("the table's name")?;
        values.tables.borrow_mut().push(name.0.clone());
        parser.eat("as");
        Ok(Body::Table(name, definitions(parser, column)?))
    } else if parser.eat("context") {
        context::read(parser)
    } else if parser.eat("expression") {
        values.declare(parser).map(|()| Body::Nothing)
    } else {
        Err(parser.expected("`schema`, `window`, `table`, `variable`, `context`, `expression` or `index`"))
    }
}

fn names(parser: &mut Parser<'_>) -> Read<Vec<Named>> {
    list(parser, |parser| parser.name("a schema's name"))
}

fn type_name(parser: &mut Parser<'_>) -> Read<TypeSyntax> {
    while parser.is_ahead(1, ".") {
        parser.advance();
        parser.advance();
    }
    let mark = parser.mark();
    let is_long = parser.is("long") || parser.is("bigint");
    let mut record = None;
    // A schema may have the name of one of SQL's types, as `Text` does.
    let is_java = |word: &str| ["String", "Integer", "Long", "Double", "Float", "Boolean", "Short"].contains(&word);
    let may_be_schema = parser.peek_word().is_some_and(|word| word.starts_with(char::is_uppercase) && !is_java(word));
    let ty = parser.type_name().ok().or_else(|| {
        parser.rewind(mark);
        let types = [
            (Type::Int, ["byte", "biginteger", "date", "calendar"].as_slice()),
            (Type::Float, &["bigdecimal", "number"]),
            (Type::Json, &["object", "map", "hashmap", "list", "collection", "set"]),
        ];
        types.into_iter().find(|(_, names)| names.iter().any(|name| parser.eat(name))).map(|(ty, _)| ty)
    });
    if ty.is_none() || may_be_schema {
        let after = parser.mark();
        parser.rewind(mark);
        record = Some(parser.name("a type")?);
        parser.rewind(after.max(parser.mark()));
    }
    let mut is_list = false;
    while parser.eat_all(&["[", "]"]) || parser.eat_all(&["[", "primitive", "]"]) {
        is_list = true;
    }
    Ok(TypeSyntax { ty, record, is_list, is_long })
}

/// `(name what, name what)`
fn definitions<T>(parser: &mut Parser<'_>, what: fn(&mut Parser<'_>) -> Read<T>) -> Read<Vec<(Named, T)>> {
    parser.expect("(")?;
    let mut all: Vec<(Named, T)> = Vec::new();
    while !parser.eat(")") {
        if !all.is_empty() && !parser.eat(",") {
            return Err(parser.expected("`,` or `)`"));
        }
        let (name, range) = parser.name("a field's name")?;
        if all.iter().any(|((known, _), _)| *known == name) {
            return Err(TextError::new(range, format!("the field `{name}` is declared twice")));
        }
        all.push(((name, range), what(parser)?));
    }
    Ok(all)
}

fn schema(parser: &mut Parser<'_>) -> Read<SchemaSyntax> {
    let mut schema = SchemaSyntax { name: parser.name("the schema's name")?, ..SchemaSyntax::default() };
    parser.eat("as");
    if !parser.is("(") {
        let help = "a Java class cannot be used; list its fields, as in (id string, n int)".to_owned();
        return Err(parser.expected("`(`").with_help(help));
    }
    schema.fields = definitions(parser, type_name)?;
    loop {
        if parser.eat("inherits") {
            schema.inherits.extend(names(parser)?);
        } else if parser.eat("copyfrom") {
            schema.copies.extend(names(parser)?);
        } else if parser.eat("starttimestamp") {
            schema.start_field = Some(timestamp_field(parser)?);
        } else if parser.eat("endtimestamp") {
            schema.end_field = Some(timestamp_field(parser)?);
        } else {
            return Ok(schema);
        }
    }
}

/// A field's name, which may be in quotes.
fn timestamp_field(parser: &mut Parser<'_>) -> Read<Named> {
    match parser.peek().kind.clone() {
        TokenKind::Literal(Value::String(name)) => Ok((name.into_owned(), parser.advance().range)),
        _ => parser.name("a field's name"),
    }
}

fn named_window(parser: &mut Parser<'_>) -> Read<NamedWindowSyntax> {
    let mut schema = SchemaSyntax { name: parser.name("the window's name")?, ..SchemaSyntax::default() };
    let windows = from::windows(parser)?;
    if windows.is_empty() {
        return Err(parser.expected("a data window, such as #keepall or #time(1 min)"));
    }
    let is_union = from::retention(parser);
    parser.eat("as");
    let mut model = None;
    if parser.is("(") {
        schema.fields = definitions(parser, type_name)?;
    } else if parser.eat("select") {
        let items = query::items(parser, &[])?;
        parser.expect("from")?;
        model = Some((items, parser.name("a stream's name")?));
    } else {
        schema.copies.push(parser.name("a schema's name, `select` or `(`")?);
    }
    // All statements start together, so another window has no rows to copy yet.
    if parser.eat("insert") && parser.eat("where") {
        parser.expression()?;
    }
    Ok(NamedWindowSyntax { schema, model, windows, is_union })
}

fn column(parser: &mut Parser<'_>) -> Read<ColumnSyntax> {
    if !parser.is_ahead(1, "(") {
        return Ok(ColumnSyntax::Plain { ty: type_name(parser)?, is_key: parser.eat_all(&["primary", "key"]) });
    }
    let name = parser.peek_word().unwrap_or_default().to_lowercase();
    let orders = ["sorted", "maxby", "minby"].iter().any(|start| name.starts_with(start));
    let mut ty = None;
    let call = if orders || parser.is_ahead(2, "*") || parser.is_ahead(2, ")") || name == "rate" {
        let Node::Call(call) = parser.expression()?.node else { return Err(parser.expected("an aggregate")) };
        call
    } else {
        let mut call = Call::plain(&name, parser.advance().range, Vec::new());
        parser.advance();
        call.distinct = parser.eat("distinct");
        ty = Some(type_name(parser)?);
        if parser.eat(",") {
            call.args = parser.expressions()?;
        }
        parser.expect(")").map(|()| call)?
    };
    if parser.eat_all(&["@", "type"]) {
        let named = values::enclosed(parser, ["(", ")"])?.pop().ok_or_else(|| parser.expected("a schema's name"))?;
        let name = match &named.node {
            Node::Literal(name) => name.to_string(),
            _ => named.source(parser.text()).to_owned(),
        };
        ty = Some(TypeSyntax { ty: None, record: Some((name, named.range)), is_list: false, is_long: false });
    }
    Ok(ColumnSyntax::Aggregate { call, ty })
}

fn index(parser: &mut Parser<'_>, is_unique: bool) -> Read<Body> {
    parser.name("the index's name")?;
    parser.expect("on")?;
    let store = parser.name("the name of a window or a table")?;
    parser.expect("(")?;
    let fields = list(parser, |parser| {
        parser.name("a field's name").inspect(|_| _ = parser.eat("hash") || parser.eat("btree"))
    })?;
    parser.expect(")").map(|()| Body::Index { store, fields, is_unique })
}
