//! What names mean in a `correlate` rule.

use weir_core::{
    expr::{
        Ast, Binding, Call, Checker, EventScope, Node, Scope,
        aggregate::AggregateCalls,
        scope::{OptionalQualifier, field_or_star, split_qualifier},
    },
    fault::{TextError, did_you_mean},
};

use super::plan::{Party, Select, Source, TRIGGER};

/// The name in front of `name.field` or inside `event_time(name)`, and the same without it.
fn split_name(ast: &Ast) -> Option<(&str, Ast)> {
    match &ast.node {
        Node::Call(call) if matches!(call.name.as_str(), "event_time" | "event_start") && call.args.len() == 1 => {
            let bare = Node::Call(Call { args: Vec::new(), ..call.clone() });
            Some((call.args[0].as_name()?, Ast::new(bare, ast.range.clone())))
        }
        _ => split_qualifier(ast, &Ast::as_name, field_or_star),
    }
}

/// The scope of one party's event, whose name may stand before its fields.
pub fn own_scope(name: &str, fields: &mut EventScope) -> impl Scope {
    let strip = move |ast: &Ast| split_name(ast).filter(|(written, _)| *written == name).map(|(_, bare)| bare);
    OptionalQualifier { inner: fields, strip }
}

/// The scope of a combination of events. Whatever it binds is kept with them.
#[derive(Clone)]
pub struct Combination {
    pub parties: Vec<Party>,
    pub sources: Vec<Source>,
    /// Whose `where` this is: bare names are its fields, and later parties are not chosen yet. In `having` and `emit`
    /// there is none, and bare names are the trigger's.
    pub own: Option<usize>,
}

impl Combination {
    /// An entry of `unless` may share the name of another party, which then has it.
    fn party_named(&self, name: &str) -> Option<usize> {
        let is_visible = |party: usize| self.parties[party].select != Select::Absent || self.own == Some(party);
        (0..self.parties.len()).find(|party| self.parties[*party].name == name && is_visible(*party))
    }

    fn slot(&mut self, binding: Binding, source: impl FnOnce(usize) -> Source) -> Binding {
        binding.map_slot(|slot, ty| Binding::new_slot(&mut self.sources, source(slot), ty))
    }

    fn field(&mut self, party: usize, bare: &Ast, checker: &mut Checker) -> Binding {
        let binding = self.parties[party].kept.bind(bare, checker);
        self.slot(binding, |slot| Source::Kept { party, slot })
    }

    fn named_field(&mut self, party: usize, bare: &Ast, checker: &mut Checker) -> Binding {
        let Party { name, select, .. } = &self.parties[party];
        let message = if self.own.is_some_and(|own| party > own) {
            format!("`{name}` is not chosen yet; list it earlier in `with`")
        } else if matches!(bare.node, Node::Literal(_)) {
            format!("`{name}.*` is only for counting; name one of its fields")
        } else if !select.chooses() && self.own != Some(party) {
            format!("`{name}` selects all its events, so it needs an aggregate such as `max`")
        } else {
            return self.field(party, bare, checker);
        };
        checker.refuse(TextError::new(bare.range.clone(), message))
    }

    fn aggregate(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        let mut named = Vec::new();
        ast.walk(&mut |part| {
            named.extend(split_name(part).and_then(|(name, _)| self.party_named(name)));
            true
        });
        named.dedup();
        let is_chosen =
            |party: &usize| self.parties[*party].select != Select::Absent && self.own.is_none_or(|own| *party < own);
        if named.is_empty() {
            named.extend((TRIGGER + 1..self.parties.len()).filter(is_chosen));
        }
        let party = match named[..] {
            [party] if party != TRIGGER && is_chosen(&party) => party,
            _ => {
                let error =
                    TextError::new(ast.range.clone(), "an aggregate is over one entry of `with`, chosen already");
                return checker.refuse(error.with_help("name it, as in count(temp.*) or avg(temp.value)".to_owned()));
            }
        };
        let Party { name, kept, aggregates, .. } = &mut self.parties[party];
        let binding = aggregates.bind(ast, checker, &mut own_scope(name, kept));
        self.slot(binding, |index| Source::Aggregate { party, index })
    }

    /// The error for `name.field` or `name`, where a party's name is misspelt or stands alone.
    fn misnamed(&self, name: &str, ast: &Ast) -> Option<TextError> {
        let error = |message: String| TextError::new(ast.range.clone(), message);
        if self.names().iter().any(|field| field == name) {
            return None;
        }
        if self.party_named(name).is_some() {
            return Some(error(format!("`{name}` is a whole event; name one of its fields, as in `{name}.id`")));
        }
        if self.parties.iter().any(|party| party.name == name) {
            return Some(error(format!("`{name}` is what must be absent, so it has no fields here")));
        }
        let help = did_you_mean(name, self.parties.iter().map(|party| party.name.as_str()));
        let is_prefix = ast.as_name().is_none();
        help.filter(|_| is_prefix).map(|help| error(format!("there is no `{name}` in this rule")).with_help(help))
    }
}

impl Scope for Combination {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        if AggregateCalls::is_call(ast) {
            return self.aggregate(ast, checker);
        }
        let split = split_name(ast);
        if let Some((party, bare)) = split.as_ref().and_then(|(name, bare)| Some((self.party_named(name)?, bare))) {
            return self.named_field(party, bare, checker);
        }
        match ast.as_name().or(split.map(|(name, _)| name)).and_then(|name| self.misnamed(name, ast)) {
            Some(error) => checker.refuse(error),
            None => self.field(self.own.unwrap_or(TRIGGER), ast, checker),
        }
    }

    fn names(&self) -> Vec<String> {
        self.parties[self.own.unwrap_or(TRIGGER)].kept.names()
    }
}
