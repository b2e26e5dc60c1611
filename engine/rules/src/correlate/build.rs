//! Checks a `correlate` node's settings and makes its plan.

use weir_core::{
    event::{Field, Schema, Type, time::MAX_DURATION},
    expr::{Ast, Bounds, Checker, Comparison, Dialect, EventScope, Node},
    fault::did_you_mean,
};
use weir_node::{At, Build, Grouping, MAIN};

use super::{
    Correlate, Reach,
    plan::{LookBack, OWN_SIDE, Party, Plan, Select, Source, Span, TRIGGER},
    scope::{Combination, own_scope},
};

/// The search recurses once for each.
const MAX_LOOK_BACKS: usize = 64;

pub fn plan(settings: &Correlate, cx: &mut Build<'_>) -> Option<Plan> {
    let with = settings.with.iter().map(|(name, wanted)| (At::from(("with", name)), &wanted.reach));
    let unless = settings.unless.iter().map(|(name, reach)| (At::from(("unless", name)), reach));
    let reaches: Vec<(At, &Reach)> = with.chain(unless).collect();
    let Some(parties) = parties(settings, &reaches, cx) else {
        cx.output(MAIN, Schema::unknown());
        return None;
    };
    let mut scope = Combination { parties, sources: Vec::new(), own: None };
    let mut look_backs: Vec<Option<LookBack>> = Vec::new();
    for (at, reach) in &reaches {
        let span = span(reach, at, &scope.parties, &look_backs, cx);
        scope.own = Some(look_backs.len() + 1);
        look_backs.push(look_back(reach, at, span, &mut scope, cx));
    }
    scope.own = None;
    let having =
        settings.having.as_ref().map(|text| Some((cx.condition_in("having", text, &mut scope)?, text.0.clone())));
    let groupings: Option<Vec<Grouping>> =
        cx.inputs().iter().map(|input| cx.grouping("by", &settings.by, &input.schema)).collect();
    let (emitted, exprs) = cx.named_expressions("emit", &settings.emit, &mut scope);
    let is_key_written: Vec<bool> = settings.by.iter().map(|name| !settings.emit.contains_key(&name.0)).collect();
    let key_type = |index: usize| Some(groupings.as_ref()?[scope.parties[TRIGGER].input].fields[index].ty);
    let by = settings.by.iter().enumerate().filter(|(index, _)| is_key_written[*index]);
    let by = by.map(|(index, name)| Field::new(&name.0, key_type(index).unwrap_or(Type::Json)));
    let port = cx.output(MAIN, Schema::closed(by.chain(emitted).collect()));
    let mut look_backs: Vec<LookBack> = look_backs.into_iter().collect::<Option<_>>()?;
    for (own, look_back) in (TRIGGER + 1..).zip(&mut look_backs) {
        choose_shortcuts(look_back, own, &scope);
        scope.parties[own].aggregates.replace_sketches_by_values();
    }
    Some(Plan {
        parties: scope.parties,
        look_backs,
        sources: scope.sources,
        groupings: groupings?,
        is_key_written,
        having: having.map_or(Some(None), |having| having.map(Some))?,
        emit: settings.emit.keys().cloned().zip(exprs?).collect(),
        max_partial_matches: settings.max_partial_matches,
        port,
    })
}

/// Both shortcuts need a party's events to leave in the order they came, which those that are consumed do not.
fn choose_shortcuts(look_back: &mut LookBack, own: usize, scope: &Combination) {
    if scope.parties[own].is_consumed {
        return;
    }
    let side_of = |slot: usize| match scope.sources[slot] {
        Source::Kept { party, .. } if party == own => Some(OWN_SIDE),
        _ => Some(1 - OWN_SIDE),
    };
    let Span { before, after, within, .. } = look_back.span;
    if let Some(rest) = &look_back.rest {
        look_back.bounds = Bounds::of(rest, &side_of);
    } else if before == TRIGGER && after.is_none() {
        look_back.sliding = within;
    }
}

fn parties(settings: &Correlate, reaches: &[(At, &Reach)], cx: &mut Build<'_>) -> Option<Vec<Party>> {
    if reaches.len() > MAX_LOOK_BACKS {
        cx.error(At::NODE, format!("a rule has at most {MAX_LOOK_BACKS} entries in `with` and `unless`"));
        return None;
    }
    let mut parties = vec![party(&settings.when, None, "when".into(), Select::EACH, cx)];
    for (name, wanted) in &settings.with {
        let at = At::from(("with", name));
        if *name == settings.when {
            cx.error(at.clone(), format!("`{name}` is the trigger's name"))
                .help(format!("to look back at the same input, choose another name and add `input: {name}`"));
        }
        let select = select(&wanted.select).unwrap_or_else(|| {
            cx.error(at.clone().and("select"), format!("`{}` is no selection", wanted.select))
                .help("write each, first, last, all, or a count such as `last 3`".to_owned());
            Select::EACH
        });
        parties.push(party(name, wanted.reach.input.as_deref(), at, select, cx));
    }
    for (name, reach) in &settings.unless {
        parties.push(party(name, reach.input.as_deref(), ("unless", name).into(), Select::Absent, cx));
    }
    let mut parties: Vec<Party> = parties.into_iter().collect::<Option<_>>()?;
    let present = &mut parties[..=settings.with.len()];
    for (index, name) in settings.consume.iter().enumerate() {
        if let Some(party) = find(name, present, ("consume", index).into(), "the trigger or in `with`", cx) {
            present[party].is_consumed = true;
        }
    }
    for (index, input) in cx.inputs().iter().enumerate() {
        if parties.iter().all(|party| party.input != index) {
            cx.warning(("from", &input.name), format!("the rule never looks at `{}`", input.name));
        }
    }
    Some(parties)
}

fn select(text: &str) -> Option<Select> {
    let count = |count: &str| count.parse().ok().filter(|count| *count > 0);
    match text.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["each"] => Some(Select::EACH),
        ["all"] => Some(Select::All),
        ["first"] => Some(Select::First(1)),
        ["last"] => Some(Select::Last(1)),
        ["first", most] => count(most).map(Select::First),
        ["last", most] => count(most).map(Select::Last),
        _ => None,
    }
}

fn party(name: &str, input: Option<&str>, at: At, select: Select, cx: &mut Build<'_>) -> Option<Party> {
    let inputs = cx.inputs();
    let wanted = input.unwrap_or(name);
    let names = || inputs.iter().map(|input| input.name.as_str());
    let Some(index) = names().position(|known| known == wanted) else {
        let listed = || format!("`from` has {}", names().collect::<Vec<_>>().join(", "));
        cx.error(if input.is_some() { at.and("input") } else { at }, format!("there is no input `{wanted}`"))
            .help(did_you_mean(wanted, names()).unwrap_or_else(listed));
        return None;
    };
    let kept = EventScope::saved(&inputs[index].schema);
    Some(Party {
        name: name.to_owned(),
        input: index,
        select,
        is_consumed: false,
        kept,
        aggregates: Default::default(),
    })
}

/// The party of this name. `among` completes "is not …".
fn find(name: &str, parties: &[Party], at: At, among: &str, cx: &mut Build<'_>) -> Option<usize> {
    let names = || parties.iter().map(|party| party.name.as_str());
    let found = names().position(|known| known == name);
    if found.is_none() {
        cx.error(at, format!("`{name}` is not {among}")).help(did_you_mean(name, names()));
    }
    found
}

fn span(reach: &Reach, at: &At, parties: &[Party], earlier: &[Option<LookBack>], cx: &mut Build<'_>) -> Option<Span> {
    let mut bound = |key: &str, name: &str| {
        let party = find(name, &parties[..=earlier.len()], at.clone().and(key), "an earlier entry of `with`", cx)?;
        if !parties[party].select.chooses() {
            cx.error(at.clone().and(key), format!("`{name}` is not one event, so it marks no time"));
        }
        Some(party).filter(|_| parties[party].select.chooses())
    };
    let before = reach.before.as_ref().map_or(Some(TRIGGER), |name| bound("before", name));
    let after = reach.after.as_ref().map_or(Some(None), |name| bound("after", name).map(Some));
    let within = reach.within.map_or(Some(None), |within| cx.positive(at.clone().and("within"), within).map(Some));
    let before = before?;
    let after = after?;
    let within = within?;
    if after == Some(before) {
        cx.error(at.clone().and("after"), "nothing comes both before and after one event; a rule only looks back");
    }
    let age = |party: usize| if party == TRIGGER { Some(0) } else { Some(earlier[party - 1].as_ref()?.span.horizon) };
    let age_of_before = age(before)?;
    let limits = [within.map(|within| within + age_of_before), after.and_then(age)];
    let Some(horizon) = limits.into_iter().flatten().min() else {
        if after.is_none() {
            cx.error(at.clone(), "this would hold events for ever").help("add `within`, as in `within: 5m`".to_owned());
        }
        return None;
    };
    Some(Span { before, after, within, horizon: horizon.min(2 * MAX_DURATION) })
}

fn look_back(
    reach: &Reach,
    at: &At,
    span: Option<Span>,
    scope: &mut Combination,
    cx: &mut Build<'_>,
) -> Option<LookBack> {
    let at = at.clone().and("where");
    let mut condition = None;
    if let Some(text) = &reach.condition {
        let ast = condition.insert(cx.parse(at.clone(), text)?);
        cx.checked(at.clone(), |checker| checker.condition(ast, &mut scope.clone()))?;
    }
    let mut look_back = LookBack {
        span: span?,
        tested: EventScope::new(&cx.inputs()[scope.parties[scope.own?].input].schema),
        guard: None,
        keys: Vec::new(),
        probes: Vec::new(),
        rest: None,
        bounds: None,
        sliding: None,
        text: reach.condition.as_ref().map(|text| text.0.clone()),
    };
    if let Some(condition) = &condition {
        // The whole has been checked, so its warnings are not wanted again.
        divide(condition, &mut look_back, scope, &mut Checker::new(Dialect::Sql))?;
    }
    Some(look_back)
}

/// Sorts the conditions joined by `and` into those on the party's own event, equalities with others, and the rest.
fn divide(condition: &Ast, look_back: &mut LookBack, scope: &mut Combination, checker: &mut Checker) -> Option<()> {
    let own = scope.own?;
    // Whether a tree reads the own event, and whether it reads others.
    let reads = |ast: &Ast| {
        let mut trial = Combination { sources: Vec::new(), ..scope.clone() };
        Checker::new(checker.dialect).compile(ast, &mut trial);
        let is_own = |source: &Source| matches!(source, Source::Kept { party, .. } if *party == own);
        (trial.sources.iter().any(is_own), !trial.sources.iter().all(is_own))
    };
    const OWN: (bool, bool) = (true, false);
    const OTHERS: (bool, bool) = (false, true);
    let mut guards = Vec::new();
    let mut equalities = Vec::new();
    let mut rest = Vec::new();
    for part in condition.conjuncts() {
        match &part.node {
            _ if reads(part) == OWN => guards.push(part.clone()),
            Node::Compare(Comparison::Equal, a, b) if (reads(a), reads(b)) == (OWN, OTHERS) => equalities.push((a, b)),
            Node::Compare(Comparison::Equal, a, b) if (reads(a), reads(b)) == (OTHERS, OWN) => equalities.push((b, a)),
            _ => rest.push(part.clone()),
        }
    }
    let name = scope.parties[own].name.clone();
    let mut tested = own_scope(&name, &mut look_back.tested);
    for (of_own, of_others) in equalities {
        let [key, probe] = checker.comparable_sides([(of_own, &mut tested), (of_others, scope)])?;
        look_back.keys.push(key);
        look_back.probes.push(probe);
    }
    if let Some(guard) = Ast::all_of(guards) {
        look_back.guard = Some(checker.condition(&guard, &mut tested)?);
    }
    if let Some(rest) = Ast::all_of(rest) {
        look_back.rest = Some(checker.condition(&rest, scope)?);
    }
    Some(())
}
