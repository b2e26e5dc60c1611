//! Esper's less common ways to read a property: dynamic, mapped, and by its bare name in a lambda.

use weir_core::{
    event::{Type, Value},
    expr::{Ast, Binding, Call, Checker, Node, is_enumeration_method},
    fault::TextError,
};

use super::{catalog::DYNAMIC, member_tree, name_tree, scope::RowScope, subquery};

/// The enumeration methods that give some of their list's own elements.
const KEEPING_ELEMENTS: [&str; 12] = [
    "distinctof",
    "except",
    "intersect",
    "orderby",
    "orderbydesc",
    "reverse",
    "take",
    "takelast",
    "takewhile",
    "takewhilelast",
    "union",
    "where",
];

/// Java's classes that a value can be of, each with what `json_type` calls such a value.
const CLASSES: [(&[&str], &str); 7] = [
    (&["string", "charsequence"], "'VARCHAR'"),
    (&["boolean", "bool"], "'BOOLEAN'"),
    (&["byte", "short", "int", "integer", "long"], "'BIGINT', 'UBIGINT'"),
    (&["float", "double"], "'DOUBLE'"),
    (&["number"], "'BIGINT', 'UBIGINT', 'DOUBLE'"),
    (&["map"], "'OBJECT'"),
    (&["list", "collection"], "'ARRAY'"),
];

impl RowScope<'_> {
    /// `None` if the tree is none of these.
    pub fn uncommon_property(&self, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
        let rewritten = match &ast.node {
            Node::Name(name) => self.dynamic(None, name.strip_suffix(DYNAMIC)?, ast)?,
            Node::Member(object, name) => self.dynamic(Some(object), name.strip_suffix(DYNAMIC)?, ast)?,
            Node::Call(call) => match (call.name.as_str(), &call.args[..]) {
                ("instanceof", [value, classes @ ..]) if !classes.is_empty() => match instance_of(value, classes) {
                    Ok(test) => test,
                    Err(error) => return Some(checker.refuse(error)),
                },
                ("exists", [value]) => Ast::template("value is not null", &[("value", value)], &ast.range),
                _ => self.mapped(None, call, ast)?,
            },
            Node::Method(receiver, call) => {
                self.mapped(Some(receiver), call, ast).or_else(|| self.with_elements_named(receiver, call, ast))?
            }
            _ => return None,
        };
        Some(Binding::Rewrite(rewritten))
    }

    /// The sides that a qualifier, or the lack of one, leaves to choose from.
    fn sides_meant(&self, qualifier: Option<&Ast>) -> Option<std::ops::Range<usize>> {
        qualifier.map_or(Some(self.visible.clone()), |name| self.side_named(name).map(|side| side..side + 1))
    }

    /// `price?` is the declared field if there is one, else the one that an input stream keeps for it, else null.
    fn dynamic(&self, qualifier: Option<&Ast>, name: &str, ast: &Ast) -> Option<Ast> {
        let sides = &self.names.sides[self.sides_meant(qualifier)?];
        let columns = || sides.iter().flat_map(|side| &side.columns).map(|column| column.field.name.as_str());
        if columns().any(|known| known == name) {
            return Some(qualifier.map_or_else(|| name_tree(name, &ast.range), |side| member_tree(side, name)));
        }
        let is_kept = columns().any(|known| known.strip_suffix(DYNAMIC) == Some(name));
        (!is_kept).then(|| Ast::literal(Value::Null, &ast.range).cast(Type::Json, false))
    }

    /// `labels('zone')` is the member `zone` of the field `labels`.
    fn mapped(&self, qualifier: Option<&Ast>, call: &Call, ast: &Ast) -> Option<Ast> {
        let [key] = &call.args[..] else { return None };
        let fields = self.names.sides[self.sides_meant(qualifier)?].iter().flat_map(|side| &side.columns);
        let mut fields = fields.map(|column| &column.field).filter(|field| field.ty == Type::Json);
        // A call's name is in lower case, and one that a template has made was never written.
        let written = self.names.catalog.borrow().text.get(call.name_range.clone())?.to_owned();
        let name = &fields.find(|field| field.name == written && written.to_lowercase() == call.name)?.name;
        let object = qualifier.map_or_else(|| name_tree(name.as_str(), &ast.range), |side| member_tree(side, name));
        Some(Ast::new(Node::Index(Box::new(object), Box::new(key.clone())), ast.range.clone()))
    }

    /// The stream of the events in a list, if that is known.
    fn record_of_elements(&self, list: &Ast) -> Option<usize> {
        match &list.node {
            Node::Method(inner, call) if KEEPING_ELEMENTS.contains(&call.name.as_str()) => {
                self.record_of_elements(inner)
            }
            _ => subquery::listed_stream(list, &self.names.catalog.borrow()).or_else(|| self.record_of(list)),
        }
    }

    /// In `items.where(x => price > 5)`, a name that means nothing else is a field of the element.
    fn with_elements_named(&self, list: &Ast, call: &Call, ast: &Ast) -> Option<Ast> {
        let record = self.record_of_elements(list).filter(|_| is_enumeration_method(&call.name))?;
        let catalog = self.names.catalog.borrow();
        let is_of_element = |part: &Ast, name: &str| {
            let is_known = self.is_own(part) || self.is_shared_name(part) || catalog.constants.contains_key(name);
            !is_known && catalog.plan.streams[record].schema.index_of(name).is_some()
        };
        let named = |argument: &Ast| {
            let Node::Lambda(parameters, body) = &argument.node else { return argument.clone() };
            // The first parameter of `aggregate` is the result so far.
            let Some(element) = parameters.get(usize::from(call.name == "aggregate")) else { return argument.clone() };
            let body = body.replaced(&mut |part| match &part.node {
                Node::Lambda(..) => Some(part.clone()),
                Node::Name(name) if is_of_element(part, name) => Some(member_tree(element, name)),
                _ => None,
            });
            Ast::new(Node::Lambda(parameters.clone(), Box::new(body)), argument.range.clone())
        };
        let args: Vec<Ast> = call.args.iter().map(named).collect();
        let method = |args| Node::Method(Box::new(list.clone()), Call { args, ..call.clone() });
        (args != call.args).then(|| Ast::new(method(args), ast.range.clone()))
    }
}

fn instance_of(value: &Ast, classes: &[Ast]) -> Result<Ast, TextError> {
    let types = classes.iter().map(|class| {
        let name = if let Node::Name(name) | Node::Member(_, name) = &class.node {
            name.to_lowercase()
        } else {
            String::new()
        };
        let found = CLASSES.iter().find(|(names, _)| names.contains(&name.as_str()));
        found.map(|(_, types)| *types).ok_or_else(|| {
            TextError::new(class.range.clone(), "`instanceof` knows only the classes of plain values")
                .with_help("they are String, Boolean, Integer, Long, Double, Number, Map and List".to_owned())
        })
    });
    let types = types.collect::<Result<Vec<_>, _>>()?.join(", ");
    let test = format!("coalesce(json_type(list_value(value), '$[0]') in ({types}), false)");
    Ok(Ast::template(&test, &[("value", value)], &value.range))
}
