//! Builds a [`Rule`] from a pattern, its conditions and its measures.

use weir_core::{
    event::Type,
    expr::{Ast, Checker, Scope},
    fault::{TextError, did_you_mean},
};
use weir_node::StateShape;

use super::{
    automaton::Automaton,
    rule::{Condition, Pick, Policy, Read, Reporting, RowsPerMatch, Rule, Skip},
    scope::{MatchScope, Role},
    syntax::{RowPattern, Term, Variable},
};

/// A rule in the making. Each step reports its problems to the checker that it is given.
pub struct Compiler<'h> {
    pub(super) rule: Rule,
    /// The scope of one event.
    pub(super) host: &'h mut dyn Scope,
    /// What each of the rule's inputs was compiled from.
    pub(super) input_sources: Vec<Ast>,
    /// By variable and then by subset, the fewest rows that come before it in a match.
    pub(super) rows_before: Vec<Option<u64>>,
    is_sound: bool,
}

impl RowPattern {
    /// The variable of this name, or the error for a name that is none.
    pub fn known_variable(&self, name: &str, range: std::ops::Range<usize>) -> Result<Variable, TextError> {
        self.variable(name).ok_or_else(|| {
            let names = || self.variables.iter().chain(self.subsets.keys()).map(String::as_str);
            let listed = || format!("its variables are {}", names().take(12).collect::<Vec<_>>().join(", "));
            TextError::new(range, format!("`{name}` is not in the pattern"))
                .with_help(did_you_mean(name, names()).unwrap_or_else(listed))
        })
    }
}

impl<'h> Compiler<'h> {
    /// `host` binds the fields of one event.
    pub fn new(pattern: RowPattern, policy: Policy, host: &'h mut dyn Scope) -> Result<Compiler<'h>, TextError> {
        let automaton = Automaton::new(&pattern, policy.is_sql())?;
        if !policy.is_sql() && pattern.term.has(|term| matches!(term, Term::Start | Term::End | Term::Excluded(_))) {
            return Err(TextError::new(pattern.range, "EPL's patterns have neither anchors nor exclusions")
                .with_help("a `match` node has both".to_owned()));
        }
        let mut rows_before = automaton.rows_before(pattern.variables.len());
        for members in pattern.subsets.values() {
            rows_before.push(members.iter().filter_map(|member| rows_before[*member as usize]).min());
        }
        // A key that keeps its last row is never forgotten, so its first row is told from the others.
        let reach = pattern.term.has(|term| matches!(term, Term::Start)).into();
        let lookahead = pattern.term.has(|term| matches!(term, Term::End)).into();
        let rule = Rule {
            conditions: pattern.variables.iter().map(|_| None).collect(),
            pattern,
            automaton,
            policy,
            measures: Vec::new(),
            inputs: Vec::new(),
            reads: Vec::new(),
            tracked: Vec::new(),
            running: Vec::new(),
            totals: Vec::new(),
            reach,
            lookahead,
            rows_per_match: RowsPerMatch::One,
            numbers_matches: false,
            tries_starts_in_turn: false,
            classified: Vec::new(),
            earlier_stands_for_later: false,
            gathers_followers: false,
        };
        Ok(Compiler { rule, host, input_sources: Vec::new(), rows_before, is_sound: true })
    }

    /// Sets which results a match gives. It must come before any measure.
    pub fn giving(mut self, rows: RowsPerMatch) -> Self {
        self.rule.rows_per_match = rows;
        self
    }

    pub fn pattern(&self) -> &RowPattern {
        &self.rule.pattern
    }

    /// Gives a variable its condition. `text` is what `condition` was read from.
    pub fn define(&mut self, variable: Variable, condition: &Ast, text: &str, checker: &mut Checker) {
        let expr = checker.condition(condition, &mut MatchScope::new(self, Role::Condition(variable)));
        self.is_sound &= expr.is_some();
        self.rule.conditions[variable as usize] = expr.map(|expr| {
            let is_of_row = |slot: &usize| matches!(self.rule.reads[*slot], Read::Cell { pick: Pick::NEWEST, .. });
            Condition { is_of_row: expr.slots().iter().all(is_of_row), expr, text: condition.source(text).to_owned() }
        });
    }

    /// Adds a measure, and gives its type unless it is wrong.
    pub fn measure(&mut self, name: &str, value: &Ast, checker: &mut Checker) -> Option<Type> {
        let expr = checker.compile(value, &mut MatchScope::new(self, Role::Measure));
        self.is_sound &= expr.is_some();
        Some(self.rule.measures.push_mut((name.to_owned(), expr?)).1.ty())
    }

    /// Says what a matcher's state holds for the conditions and measures so far: the values that it keeps of each row,
    /// and what it follows for each partial match. Their order is that in which they were first needed.
    pub fn describe_state(&self, state: &mut StateShape) {
        let rule = &self.rule;
        for (source, input) in self.input_sources.iter().zip(&rule.inputs) {
            state.depends_on("cell", (source.canonical(), input.ty()));
        }
        for pick in &rule.tracked {
            state.depends_on("pick", (pick.variable, pick.from_end, pick.offset));
        }
        for call in rule.running.iter().flat_map(|fold| fold.call.written()) {
            state.depends_on("running", call.canonical());
        }
        if rule.is_ordered() {
            let search = (rule.rows_per_match, rule.lookahead, rule.numbers_matches, rule.tries_starts_in_turn);
            state.depends_on("search", search);
        }
        for (pick, back) in &rule.classified {
            state.depends_on("classifier", (pick.variable, pick.from_end, pick.offset, back));
        }
        state.depends_on("rows before", rule.reach).depends_on("after_match", rule.policy.skip);
    }

    /// The rule, unless a condition or measure was wrong.
    pub fn finish(self) -> Option<Rule> {
        let mut rule = self.rule;
        let slots = rule.conditions.iter().flatten().flat_map(|condition| condition.expr.slots());
        let depends_on_first_row = slots.into_iter().any(|slot| match rule.reads[*slot] {
            Read::Cell { pick, .. } => pick.variable.is_none() && pick != Pick::NEWEST,
            _ => true,
        });
        // The earlier one must live as long as the later would, and a match of it must rule the later out.
        let never_expires = matches!(
            rule.policy.reporting,
            Reporting::Sql { within: None }
                | Reporting::Esper { all_matches: false, interval: None, rows_leave: false }
        );
        let reports_first = matches!(
            rule.policy.reporting,
            Reporting::Sql { .. } | Reporting::Esper { all_matches: false, interval: None, .. }
        );
        let rules_out_later = reports_first && rule.policy.skip == Skip::PastLastRow && !depends_on_first_row;
        rule.earlier_stands_for_later = rules_out_later && never_expires;
        rule.gathers_followers = rules_out_later && !never_expires;
        self.is_sound.then_some(rule)
    }
}
