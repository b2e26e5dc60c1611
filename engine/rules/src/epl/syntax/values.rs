//! What EPL adds to expressions: subqueries, lambdas, arrays, named arguments and declared expressions.
//!
//! Each becomes a call whose name has a capital, so that it cannot be typed.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use weir_core::{
    event::time::{MILLISECOND, unit_length, unit_months},
    expr::{Ast, Call, Extension, Node, Parser, TokenKind, is_enumeration_method},
    fault::TextError,
};

use super::{From, Item, Query, Read, StreamSyntax, list, query, unsupported};

/// Its argument is the number of a subquery.
pub const SUBQUERY: &str = "Subquery";
/// Likewise, for one whose rows are wanted as a list.
pub const SUBQUERY_ROWS: &str = "SubqueryRows";
/// `Table[key, …]`. Its arguments are the table's name and the keys.
pub const TABLE_ROW: &str = "TableRow";
pub const DESCENDING: &str = "Descending";
pub const GROUP_BY: &str = "GroupBy";
pub const WHEN_TERMINATED: &str = "WhenTerminated";
const FILTER: &str = "Filter";

/// How many tokens declared expressions may stand for in all, since those that use one another multiply.
const MOST_EXPANDED_TOKENS: usize = 1_000_000;

/// The arguments of a call with this name.
pub fn arguments_of<'a>(name: &str, ast: &'a Ast) -> Option<&'a [Ast]> {
    match &ast.node {
        Node::Call(call) if call.name == name => Some(&call.args),
        _ => None,
    }
}

/// Moves a `filter:` argument to where SQL's `filter` goes.
pub fn with_named_filter(call: &Call) -> Call {
    let mut call = call.clone();
    let named = call.args.extract_if(.., |arg| arguments_of(FILTER, arg).is_some()).last();
    call.filter = named.and_then(|named| Some(Box::new(named.children().pop()?.clone()))).or(call.filter);
    call
}

#[derive(Clone)]
struct Declared {
    name: String,
    parameters: Vec<String>,
    /// The tokens of its body, which is read again for each use.
    body: std::ops::Range<usize>,
}

/// What has been declared so far in a text.
#[derive(Default)]
pub struct Values {
    pub subqueries: RefCell<Vec<Rc<Query>>>,
    pub tables: RefCell<Vec<String>>,
    pub windows: RefCell<Vec<String>>,
    /// The names that are read as dynamic properties, each with its `?`.
    pub dynamic_names: RefCell<BTreeSet<String>>,
    declared: RefCell<Vec<Declared>>,
    /// The parameters of the declared expression that is being read, and of the lambdas in it.
    arguments: RefCell<Vec<(String, Ast)>>,
    expanded_tokens: Cell<usize>,
}

impl Values {
    /// Reads what follows the word `expression`.
    pub fn declare(&self, parser: &mut Parser<'_>) -> Read<()> {
        let (name, range) = parser.name("the expression's name")?;
        parser.eat_all(&["alias", "for"]);
        if !parser.eat("{") {
            return Err(unsupported(range, "a script", "a declared expression is written name { x => x.price * 2 }"));
        }
        let parameters = lambda_parameters(parser).unwrap_or_default();
        let start = parser.mark();
        parser.expression()?;
        self.declared.borrow_mut().push(Declared { name, parameters, body: start..parser.mark() });
        parser.expect("}")
    }

    pub fn declared_count(&self) -> usize {
        self.declared.borrow().len()
    }

    /// Forgets the expressions that were declared for one statement.
    pub fn keep_declared(&self, count: usize) {
        self.declared.borrow_mut().truncate(count);
    }

    /// The latest expression that the next word calls, of those declared before it.
    fn called(&self, parser: &Parser<'_>) -> Option<Declared> {
        let word = parser.peek_word()?;
        let all = self.declared.borrow();
        let declared = all.iter().rfind(|one| one.name == word && one.body.end <= parser.mark())?;
        (declared.parameters.is_empty() || parser.is_ahead(1, "(")).then(|| declared.clone())
    }

    fn expand(&self, Declared { name, parameters, body }: Declared, parser: &mut Parser<'_>) -> Read<Ast> {
        let range = parser.advance().range;
        let given = if parser.is("(") { enclosed(parser, ["(", ")"])? } else { Vec::new() };
        if given.len() != parameters.len() {
            let message = format!("`{name}` takes {} arguments, not {}", parameters.len(), given.len());
            return Err(TextError::new(range, message));
        }
        let after = parser.mark();
        let outer = self.arguments.replace(parameters.into_iter().zip(given).collect());
        parser.rewind(body.start);
        let expanded = self.spend(body.len(), parser).and_then(|()| parser.expression());
        parser.rewind(after);
        self.arguments.replace(outer);
        expanded
    }

    fn spend(&self, tokens: usize, parser: &Parser<'_>) -> Read<()> {
        self.expanded_tokens.set(self.expanded_tokens.get() + tokens);
        match self.expanded_tokens.get() > MOST_EXPANDED_TOKENS {
            true => Err(TextError::new(parser.peek().range.clone(), "the declared expressions grow too large")),
            false => Ok(()),
        }
    }

    fn argument_named(&self, parser: &Parser<'_>) -> Option<Ast> {
        let word = parser.peek_word().filter(|_| !parser.is_ahead(1, "("))?;
        self.arguments.borrow().iter().rfind(|(name, _)| name == word).map(|(_, argument)| argument.clone())
    }

    /// Each parameter gets a name of its own, so that it hides nothing that an argument of an expression names.
    fn lambda(&self, names: Vec<String>, parser: &mut Parser<'_>) -> Read<Ast> {
        let start = parser.offset();
        let outer = self.arguments.borrow().len();
        let unique = |name| Ast::new(Node::Name(format!("{name}\0{start}")), start..start);
        let parameters: Vec<Ast> = names.iter().map(unique).collect();
        self.arguments.borrow_mut().extend(names.into_iter().zip(parameters.clone()));
        let body = parser.expression();
        self.arguments.borrow_mut().truncate(outer);
        Ok(Ast::new(Node::Lambda(parameters, Box::new(body?)), parser.range_from(start)))
    }

    fn subquery(&self, parser: &mut Parser<'_>) -> Read<Ast> {
        let start = parser.offset();
        let query = query::read(parser)?;
        let method = parser.text()[parser.peek_ahead(2).range.clone()].to_lowercase();
        let is_listed = parser.is_ahead(1, ".") && parser.is_ahead(3, "(") && is_enumeration_method(&method);
        Ok(self.numbered(if is_listed { SUBQUERY_ROWS } else { SUBQUERY }, query, &parser.range_from(start)))
    }

    fn numbered(&self, form: &str, query: Query, range: &std::ops::Range<usize>) -> Ast {
        let mut all = self.subqueries.borrow_mut();
        all.push(Rc::new(query));
        Ast::call(form, vec![Ast::literal(all.len() as i64 - 1, range)], range)
    }

    /// `Window(conditions)` is the list of that named window's rows for which they hold.
    fn filtered_window(&self, parser: &mut Parser<'_>) -> Read<Ast> {
        let name = parser.name("a named window")?;
        let condition = Ast::all_of(enclosed(parser, ["(", ")"])?);
        let range = parser.range_from(name.1.start);
        let items = vec![Item::Star(range.clone())];
        let query = Query { items, condition, ..Query::of(From::only(StreamSyntax::named(name))) };
        Ok(self.numbered(SUBQUERY_ROWS, query, &range))
    }

    /// Notes `price?` or `order.price?`, if that comes next.
    fn note_dynamic_name(&self, parser: &Parser<'_>) {
        let ahead = if parser.is_ahead(1, ".") { 2 } else { 0 };
        let word = parser.peek_ahead(ahead);
        if word.kind == TokenKind::Word && parser.is_ahead(ahead + 1, "?") {
            self.dynamic_names.borrow_mut().insert(format!("{}?", &parser.text()[word.range.clone()]));
        }
    }
}

impl Extension for Values {
    fn primary(&self, parser: &mut Parser<'_>) -> Option<Read<Ast>> {
        let range = parser.peek().range.clone();
        let call = |name, args| Ast::call(name, args, &range);
        let is_table = |word: &&str| self.tables.borrow().iter().any(|table| table == word);
        let is_window = |word: &str| self.windows.borrow().iter().any(|window| window == word);
        self.note_dynamic_name(parser);
        Some(if let Some(argument) = self.argument_named(parser) {
            let mut size = 0;
            argument.any(|_| {
                size += 1;
                false
            });
            parser.advance();
            self.spend(size, parser).map(|()| argument)
        } else if let Some(declared) = self.called(parser) {
            self.expand(declared, parser)
        } else if parser.is("select") && follows_bracket(parser) {
            self.subquery(parser)
        } else if let Some(table) = parser.peek_word().filter(is_table).filter(|_| parser.is_ahead(1, "[")) {
            parser.advance();
            let name = Ast::literal(table.to_owned(), &range);
            enclosed(parser, ["[", "]"]).map(|keys| call(TABLE_ROW, [vec![name], keys].concat()))
        } else if parser.peek_word().is_some_and(is_window) && parser.is_ahead(1, "(") {
            self.filtered_window(parser)
        } else if parser.peek_word().is_some_and(|word| word.to_lowercase().starts_with("countminsketch")) {
            Err(unsupported(
                range,
                "a count-min sketch",
                "count by key in a table, or use approx_top_k in a `window` node",
            ))
        } else if parser.is("new") && parser.is_ahead(2, "[") {
            Err(unsupported(range, "making a Java array", "{1, 2, 3} makes a list"))
        } else if parser.is("{") {
            enclosed(parser, ["{", "}"]).map(|elements| call("list_value", elements))
        } else if parser.eat_all(&["new", "{"]) {
            let members = list(parser, member);
            members.and_then(|members| parser.expect("}").map(|()| call("json_object", members.concat())))
        } else if parser.is("new") && parser.peek_ahead(1).kind == TokenKind::Word && parser.is_ahead(2, "(") {
            Err(unsupported(range, "making a Java object", "new {a = 1, b = 2} makes a record"))
        } else if parser.eat_all(&["when", "terminated"]) {
            Ok(call(WHEN_TERMINATED, Vec::new()))
        } else {
            return None;
        })
    }

    fn argument(&self, parser: &mut Parser<'_>) -> Read<Ast> {
        let start = parser.offset();
        if let Some(names) = lambda_parameters(parser) {
            return parser.nested(|parser| self.lambda(names, parser));
        }
        let (name, args) = if parser.eat_all(&["group_by", ":"]) {
            (GROUP_BY, query::keys(parser)?)
        } else if parser.eat_all(&["filter", ":"]) {
            (FILTER, vec![parser.expression()?])
        } else {
            let value = parser.expression()?;
            if parser.eat("asc") || !parser.eat("desc") {
                return period_from(value, parser);
            }
            (DESCENDING, vec![value])
        };
        Ok(Ast::call(name, args, &parser.range_from(start)))
    }
}

fn follows_bracket(parser: &mut Parser<'_>) -> bool {
    let mark = parser.mark();
    parser.rewind(mark.saturating_sub(1));
    let is_bracket = parser.is("(");
    parser.rewind(mark);
    is_bracket
}

/// If a unit follows a value, reads the whole period and gives a list of its months and its milliseconds.
fn period_from(mut amount: Ast, parser: &mut Parser<'_>) -> Read<Ast> {
    let start = amount.range.start;
    let mut totals = [Ast::literal(0, &amount.range), Ast::literal(0, &amount.range)];
    for part in 0..9 {
        let word = parser.peek_word().unwrap_or_default();
        let (total, factor) = match (unit_months(word), unit_length(word)) {
            (Some(months), _) => (0, Ast::literal(months, &amount.range)),
            (_, Some(length)) => (1, Ast::literal(length as f64 / MILLISECOND as f64, &amount.range)),
            _ if part == 0 => return Ok(amount),
            _ => return Err(parser.expected("a unit of time")),
        };
        parser.advance();
        let holes = [("total", &totals[total]), ("amount", &amount), ("factor", &factor)];
        totals[total] = Ast::template("total + amount * factor", &holes, &amount.range);
        if parser.is(",") || parser.is(")") {
            break;
        }
        amount = parser.expression()?;
    }
    Ok(Ast::call("list_value", totals.into(), &parser.range_from(start)))
}

/// Takes `x =>` or `(x, i) =>`, if that comes next.
fn lambda_parameters(parser: &mut Parser<'_>) -> Option<Vec<String>> {
    let mark = parser.mark();
    let is_enclosed = parser.eat("(");
    let name = |parser: &mut Parser<'_>| parser.name("a name").map(|(name, _)| name);
    let names = if is_enclosed { list(parser, name) } else { name(parser).map(|only| vec![only]) };
    let names = names.ok().filter(|_| (!is_enclosed || parser.eat(")")) && parser.eat_all(&["=", ">"]));
    if names.is_none() {
        parser.rewind(mark);
    }
    names
}

/// Any number of expressions between two brackets.
pub fn enclosed(parser: &mut Parser<'_>, [opening, closing]: [&str; 2]) -> Read<Vec<Ast>> {
    parser.expect(opening)?;
    let values = if parser.is(closing) { Vec::new() } else { parser.expressions()? };
    parser.expect(closing).map(|()| values)
}

/// `name = value` or `name`, in `new {…}`.
fn member(parser: &mut Parser<'_>) -> Read<Vec<Ast>> {
    let (name, range) = parser.name("a member's name")?;
    let value = if parser.eat("=") { parser.expression()? } else { Ast::new(Node::Name(name.clone()), range.clone()) };
    Ok(vec![Ast::literal(name, &range), value])
}
