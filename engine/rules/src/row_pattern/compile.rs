//! Builds a [`Rule`] from a pattern, its conditions and its measures.

use weir_core::{
    event::Type,
    expr::{Ast, Checker, Scope},
    fault::{TextError, did_you_mean},
};
use weir_node::StateShape;

use super::{
    automaton::Automaton,
    rule::{Condition, Pick, Policy, Read, Reporting, Rule, Skip},
    scope::{MatchScope, Role},
    syntax::{RowPattern, Variable},
};

/// A rule in the making. Each step reports its problems to the checker that it is given.
pub struct Compiler<'h> {
    pub(super) rule: Rule,
    /// The scope of one event.
    pub(super) host: &'h mut dyn Scope,
    /// What each of the rule's inputs was compiled from.
    pub(super) input_sources: Vec<Ast>,
    /// By variable, the fewest rows that come before it in a match.
    pub(super) rows_before: Vec<Option<u64>>,
    is_sound: bool,
}

impl RowPattern {
    /// The variable of this name, or the error for a name that is none.
    pub fn known_variable(&self, name: &str, range: std::ops::Range<usize>) -> Result<Variable, TextError> {
        self.variable(name).ok_or_else(|| {
            let names = || self.variables.iter().map(String::as_str);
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
        let rows_before = automaton.rows_before(pattern.variables.len());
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
            reach: 0,
            earlier_stands_for_later: false,
            gathers_followers: false,
        };
        Ok(Compiler { rule, host, input_sources: Vec::new(), rows_before, is_sound: true })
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
