//! What names mean in a pattern's expressions: tags, the offered event's fields, and the `by` fields.

use std::collections::BTreeMap;

use weir_core::{
    event::{Field, Noisiness, Type},
    expr::{
        Ast, Binding, Call, Checker, Dialect, Estimate, EventScope, Explained, Expr, Node, Noisy, Scope,
        aggregate::{Argument, Definition, find_aggregate},
        paths,
    },
    fault::{TextError, did_you_mean},
};

use super::{
    formula::{Choice, Formula, Source, TagAggregate, Which},
    plan::Tag,
};

/// Allen's relations, which take two tags as well as the ends of two intervals.
const RELATIONS: [&str; 18] = [
    "before",
    "after",
    "meets",
    "met_by",
    "overlaps",
    "overlapped_by",
    "starts",
    "started_by",
    "during",
    "includes",
    "finishes",
    "finished_by",
    "coincides",
    "equals",
    "metby",
    "overlappedby",
    "startedby",
    "finishedby",
];

/// The tags declared so far, and the scopes of the inputs that they take.
#[derive(Default)]
pub struct Tags {
    pub(super) tags: Vec<Tag>,
    pub(super) inputs: BTreeMap<usize, EventScope>,
    /// The trees whose values the host gives.
    pub(super) outside: Vec<(Ast, Type)>,
}

/// Where in a rule an expression stands.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    /// In a step's conditions: the input of the offered event, and its own tag.
    pub offered: Option<(usize, Option<&'a str>)>,
    /// In `emit`: the `by` fields.
    pub keys: &'a [Field],
    /// In an aggregate: the tag whose events it goes through.
    pub aggregated: Option<u16>,
    /// Whether it is in the `emit` of a `pattern`, where the match has a probability.
    pub is_result: bool,
}

/// One of the checker's ways to compile.
pub type Compile = fn(&mut Checker, &Ast, &mut dyn Scope) -> Option<Expr>;

impl Tags {
    /// A condition or a duration, as `compile` says.
    pub(super) fn formula(
        &mut self,
        ast: &Ast,
        place: Place<'_>,
        compile: Compile,
        checker: &mut Checker,
    ) -> Option<Formula> {
        let mut scope = TagScope { known: self, place, sources: Vec::new(), has_operators: false };
        let expr = compile(checker, ast, &mut scope)?;
        Some(Formula { expr, is_bare: false, noisy: Noisy::default(), sources: scope.sources })
    }

    /// A step's conditions as one that can say why it fails, and where its slots are read.
    pub(super) fn explained(
        &mut self,
        ast: Ast,
        text: &str,
        place: Place<'_>,
        dialect: Dialect,
    ) -> Option<(Explained, Vec<Source>)> {
        let mut scope = TagScope { known: self, place, sources: Vec::new(), has_operators: false };
        Some((Explained::compile(ast, text, &mut scope, &mut Checker::new(dialect))?, scope.sources))
    }

    /// An expression of any type.
    pub fn value(&mut self, ast: &Ast, place: Place<'_>, checker: &mut Checker) -> Option<Formula> {
        let mut scope = TagScope { known: self, place, sources: Vec::new(), has_operators: false };
        let expr = checker.compile(ast, &mut scope)?;
        // A `json` value may be held as its text, which only the evaluator reads right.
        Some(Formula {
            is_bare: !scope.has_operators && expr.ty() != Type::Json,
            noisy: Noisy::default(),
            expr,
            sources: scope.sources,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().map(|tag| tag.name.as_str())
    }

    pub(super) fn find(&self, name: &str) -> Option<u16> {
        self.names().position(|known| known == name).map(|tag| tag as u16)
    }

    /// Whether this is a tag, one of its events or fields, or `tag.countOf()`.
    pub fn is_reference(&self, ast: &Ast) -> bool {
        match &ast.node {
            Node::Name(name) => self.find(name).is_some(),
            Node::Member(inner, _) | Node::Index(inner, _) => self.is_reference(inner),
            Node::Method(inner, call) => {
                matches!(call.name.as_str(), "countof" | "firstof" | "lastof") && self.is_reference(inner)
            }
            _ => false,
        }
    }
}

struct TagScope<'a> {
    known: &'a mut Tags,
    place: Place<'a>,
    sources: Vec<Source>,
    /// Whether any tree was more than a slot.
    has_operators: bool,
}

/// Who a tree such as `a` or `b[0]` stands for.
#[derive(Clone, Copy)]
enum Subject {
    Offered(usize),
    Tagged(Choice),
}

impl TagScope<'_> {
    fn slot(&mut self, source: Source, ty: Type) -> Binding {
        if let Source::Kept(choice, _) | Source::Whole(choice, _) | Source::Start(Some(choice)) | Source::End(choice) =
            &source
        {
            self.known.tags[usize::from(choice.tag)].is_read = true;
        }
        Binding::new_slot(&mut self.sources, source, ty)
    }

    fn subject(&self, ast: &Ast) -> Option<Subject> {
        let nth = |list: &Ast, index: i64| match self.subject(list)? {
            Subject::Tagged(Choice { tag, .. }) if self.is_list(list) => {
                Some(Subject::Tagged(Choice { tag, which: Which::Nth(index) }))
            }
            _ => None,
        };
        match &ast.node {
            Node::Name(name) => match self.place.offered {
                Some((input, Some(own))) if own == name => Some(Subject::Offered(input)),
                _ => self.known.find(name).map(|tag| {
                    let which = match self.known.tags[usize::from(tag)].is_repeated {
                        _ if self.place.aggregated == Some(tag) => Which::Aggregated,
                        true => Which::All,
                        false => Which::Nth(-1),
                    };
                    Subject::Tagged(Choice { tag, which })
                }),
            },
            Node::Index(list, index) => nth(list, Checker::constant_int(Dialect::Sql, index)?),
            Node::Method(list, call) if call.name == "firstof" && call.args.is_empty() => nth(list, 0),
            Node::Method(list, call) if call.name == "lastof" && call.args.is_empty() => nth(list, -1),
            _ => None,
        }
    }

    fn is_list(&self, ast: &Ast) -> bool {
        let tag = ast.as_name().and_then(|name| self.known.find(name));
        tag.is_some_and(|tag| self.known.tags[usize::from(tag)].is_repeated)
    }

    fn input_scope(&mut self, input: usize) -> &mut EventScope {
        self.known.inputs.get_mut(&input).expect("a step registers its input before its conditions are compiled")
    }

    /// Binds what the event's own scope makes of `ast`.
    fn of_event(&mut self, subject: Subject, ast: &Ast, checker: &mut Checker) -> Binding {
        let input = match subject {
            Subject::Offered(input) => input,
            Subject::Tagged(choice) => self.known.tags[usize::from(choice.tag)].input,
        };
        self.input_scope(input).bind(ast, checker).map_slot(|slot, ty| match subject {
            Subject::Offered(_) => self.slot(Source::Offered(slot), ty),
            Subject::Tagged(choice) => {
                let index = self.keep(choice.tag, slot);
                self.slot(Source::Kept(choice, index), ty)
            }
        })
    }

    fn keep(&mut self, tag: u16, slot: usize) -> usize {
        let kept = &mut self.known.tags[usize::from(tag)].kept;
        kept.iter().position(|known| *known == slot).unwrap_or_else(|| {
            kept.push(slot);
            kept.len() - 1
        })
    }

    /// Splits `a.x.y` into whom it is about and the path `x.y`.
    fn path(&self, ast: &Ast) -> Option<(Subject, Ast)> {
        let Node::Member(object, name) = &ast.node else { return None };
        let range = object.range.end.saturating_add(1).min(ast.range.end)..ast.range.end;
        match self.subject(object) {
            Some(subject) => Some((subject, Ast::new(Node::Name(name.clone()), range))),
            None => self
                .path(object)
                .map(|(subject, path)| (subject, Ast::new(Node::Member(Box::new(path), name.clone()), range))),
        }
    }

    fn member(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match (self.path(ast), self.place.offered) {
            (Some((Subject::Tagged(Choice { tag, which: Which::All }), path)), _) => {
                let tag = &self.known.tags[usize::from(tag)].name;
                let field = path.as_name().unwrap_or("x");
                let help = match checker.dialect {
                    Dialect::Sql => format!("write {tag}[0].{field}, last({tag}.{field}) or collect({tag}.{field})"),
                    Dialect::Epl => format!("write {tag}[0].{field} or {tag}.lastOf().{field}"),
                };
                let message = format!("`{tag}` repeats, so it stands for several events");
                checker.refuse(TextError::new(ast.range.clone(), message).with_help(help))
            }
            (Some((subject, path)), _) => self.of_event(subject, &path, checker),
            (None, Some((input, _))) => self.of_event(Subject::Offered(input), ast, checker),
            (None, None) => paths::names_of(ast).and_then(|names| self.key(&names.join("."))).unwrap_or(Binding::Pass),
        }
    }

    fn key(&mut self, name: &str) -> Option<Binding> {
        let index = self.place.keys.iter().position(|key| key.name == name)?;
        Some(self.slot(Source::Key(index), self.place.keys[index].ty))
    }

    fn name(&mut self, name: &str, ast: &Ast, checker: &mut Checker) -> Binding {
        if checker.dialect == Dialect::Epl && name.eq_ignore_ascii_case("current_timestamp") {
            return self.slot(Source::NowInMilliseconds, Type::Int);
        }
        if let Some((input, _)) = self.place.offered {
            let is_field = self.input_scope(input).names().iter().any(|field| field == name);
            if is_field || !matches!(self.subject(ast), Some(Subject::Tagged(_))) {
                return self.of_event(Subject::Offered(input), ast, checker);
            }
        }
        if let Some(Subject::Tagged(choice)) = self.subject(ast) {
            return self.whole(choice, ast, checker);
        }
        self.key(name).unwrap_or_else(|| {
            let has_field = |tag: &&Tag| self.known.inputs[&tag.input].names().iter().any(|field| field == name);
            let help = match self.known.tags.iter().find(has_field) {
                Some(tag) => Some(format!("say whose field it is, as in {}.{name}", tag.name)),
                None => did_you_mean(name, self.known.names()),
            };
            let help = help.unwrap_or_else(|| format!("an event gets a tag in the pattern, as in {name}=Order"));
            checker.refuse(TextError::new(ast.range.clone(), format!("there is no tag `{name}`")).with_help(help))
        })
    }

    fn whole(&mut self, choice: Choice, ast: &Ast, checker: &mut Checker) -> Binding {
        let input = self.known.tags[usize::from(choice.tag)].input;
        let mut fields = Vec::new();
        for name in self.input_scope(input).names() {
            if let Binding::Slot(slot, _) = self.input_scope(input).field(&name, ast.range.clone(), checker) {
                fields.push((name, self.keep(choice.tag, slot)));
            }
        }
        self.slot(Source::Whole(choice, fields), Type::Json)
    }

    fn call(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Binding {
        let subjects: Option<Vec<Subject>> = call.args.iter().map(|argument| self.subject(argument)).collect();
        match (call.name.as_str(), subjects.as_deref(), self.place.offered) {
            ("event_time" | "event_start", Some(&[Subject::Offered(input)]), _)
            | ("event_time" | "event_start", Some([]), Some((input, _))) => {
                let bare = Call::plain(&call.name, call.name_range.clone(), Vec::new());
                self.of_event(Subject::Offered(input), &Ast::new(Node::Call(bare), ast.range.clone()), checker)
            }
            (name, Some(subjects @ ([] | [_])), offered) if let Some(estimate) = Estimate::named(name) => {
                let bare =
                    Ast::new(Node::Call(Call::plain(name, call.name_range.clone(), Vec::new())), ast.range.clone());
                match subjects.first().copied().or(offered.map(|(input, _)| Subject::Offered(input))) {
                    Some(Subject::Tagged(Choice { which: Which::All, .. })) => Binding::Pass,
                    Some(subject) => self.of_event(subject, &bare, checker),
                    None if self.place.is_result => self.slot(Source::Probability(estimate), Type::Float),
                    None => Binding::Pass,
                }
            }
            ("event_time", Some(&[Subject::Tagged(choice)]), _) => self.slot(Source::End(choice), Type::Timestamp),
            ("event_start", Some(&[Subject::Tagged(one)]), _) => self.slot(Source::Start(Some(one)), Type::Timestamp),
            ("event_time", Some([]), _) => self.slot(Source::Now, Type::Timestamp),
            ("event_start", Some([]), _) => self.slot(Source::Start(None), Type::Timestamp),
            (name, Some([_, _]), _) if RELATIONS.contains(&name) => {
                let ends = call.args.iter().flat_map(|tag| {
                    let end = |name| Node::Call(Call::plain(name, tag.range.clone(), vec![tag.clone()]));
                    ["event_start", "event_time"].map(|name| Ast::new(end(name), tag.range.clone()))
                });
                let relation = Call::plain(name, call.name_range.clone(), ends.collect());
                Binding::Rewrite(Ast::new(Node::Call(relation), ast.range.clone()))
            }
            _ if checker.dialect == Dialect::Epl => Binding::Pass,
            ("count", Some([]), _) if call.star && call.filter.is_none() => self.slot(Source::Count(None), Type::Int),
            ("count", Some(&[Subject::Tagged(Choice { tag, which: Which::All })]), _) if call.is_plain() => {
                self.slot(Source::Count(Some(tag)), Type::Int)
            }
            (name, ..) => find_aggregate(name).map_or(Binding::Pass, |definition| {
                self.aggregate(definition, call, ast, checker).unwrap_or(Binding::Refused)
            }),
        }
    }

    fn aggregate(
        &mut self,
        definition: &'static Definition,
        call: &Call,
        ast: &Ast,
        checker: &mut Checker,
    ) -> Option<Binding> {
        let refuse = |checker: &mut Checker, why: String| checker.refuse(TextError::new(ast.range.clone(), why));
        let tag = match self.aggregated_tags(ast)[..] {
            _ if self.place.aggregated.is_some() => return Some(refuse(checker, "aggregates cannot nest".to_owned())),
            [tag] => tag,
            _ => {
                let why = format!("`{0}` goes through the events of one repeated tag, as in {0}(b.x)", call.name);
                return Some(refuse(checker, why));
            }
        };
        let place = Place { aggregated: Some(tag), is_result: false, ..self.place };
        let star = call.star.then(|| Ast::new(Node::Literal(true.into()), ast.range.clone()));
        let arguments = star.iter().chain(&call.args).map(|one| self.known.value(one, place, checker));
        let arguments: Vec<Formula> = arguments.collect::<Option<_>>()?;
        let filter = match &call.filter {
            Some(filter) => Some(self.known.formula(filter, place, Checker::condition, checker)?),
            None => None,
        };
        let describe = |one: &Formula| Argument { ty: one.ty(), constant: one.expr.as_constant().cloned() };
        Some(match definition.bind(&arguments.iter().map(describe).collect::<Vec<_>>(), call.distinct) {
            Ok(aggregate) => {
                let ty = aggregate.ty();
                self.slot(Source::Aggregate(Box::new(TagAggregate { aggregate, tag, arguments, filter })), ty)
            }
            Err(why) => refuse(checker, why),
        })
    }

    /// The repeated tags that a call names without an index; failing any, the single ones.
    fn aggregated_tags(&self, call: &Ast) -> Vec<u16> {
        let mut named = Vec::new();
        call.walk(&mut |part| match self.subject(part) {
            Some(Subject::Tagged(choice)) => {
                named.extend(part.as_name().map(|_| (choice.which != Which::All, choice.tag)));
                false
            }
            _ => true,
        });
        named.sort_unstable();
        named.dedup();
        let takes_single = named.first().is_some_and(|(is_single, _)| *is_single);
        named.into_iter().filter(|(is_single, _)| *is_single == takes_single).map(|(_, tag)| tag).collect()
    }

    fn method(&mut self, receiver: &Ast, call: &Call, ast: &Ast) -> Binding {
        match self.subject(receiver) {
            Some(Subject::Tagged(choice)) if call.name == "countof" && call.args.is_empty() => {
                self.slot(Source::CountOrNull(choice.tag), Type::Int)
            }
            Some(_) if RELATIONS.contains(&call.name.as_str()) => {
                let both = [receiver].into_iter().chain(&call.args).cloned().collect();
                let relation = Call::plain(&call.name, call.name_range.clone(), both);
                Binding::Rewrite(Ast::new(Node::Call(relation), ast.range.clone()))
            }
            _ => Binding::Pass,
        }
    }
}

impl Scope for TagScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        let binding = match (&ast.node, self.subject(ast)) {
            _ if let Some(index) = self.known.outside.iter().position(|(known, _)| known == ast) => {
                self.slot(Source::Outside(index), self.known.outside[index].1)
            }
            (Node::Name(name), _) => self.name(name, ast, checker),
            (_, Some(Subject::Tagged(choice))) => self.whole(choice, ast, checker),
            (Node::Member(..), _) => self.member(ast, checker),
            (Node::Call(call), _) => self.call(call, ast, checker),
            (Node::Method(receiver, call), _) => self.method(receiver, call, ast),
            (Node::Index(list, _), _)
                if self.place.offered.is_none() && self.subject(list).is_some() && !self.is_list(list) =>
            {
                checker.refuse(TextError::new(ast.range.clone(), "this tag doesn't repeat, so it takes no index"))
            }
            _ => Binding::Pass,
        };
        if let Binding::Slot(slot, _) = binding
            && matches!(self.sources[slot], Source::Start(_) | Source::End(_) | Source::Now)
            && self.known.inputs.values().any(EventScope::has_imprecise_times)
        {
            checker.note_noise("event_time()", Noisiness::Unknown, ast.range.clone());
        }
        self.has_operators |= !matches!(binding, Binding::Slot(..));
        binding
    }

    fn functions(&self) -> Vec<String> {
        ["event_time", "event_start", "probability", "countOf"].map(str::to_owned).into()
    }
}
