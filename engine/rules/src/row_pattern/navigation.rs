//! The calls that look beyond one row: `prev`, `next`, `first`, `last`, `classifier`, `match_number`, and the words
//! `running` and `final`, which the parser gives as calls.

use weir_core::{
    event::Type,
    expr::{Ast, Binding, Call, Checker, Node},
};

use super::{
    rule::{Pick, Read, RowsPerMatch},
    scope::{Bound, MatchScope, Role, offset, refuse, spans_rows},
};

/// A call that cannot be typed. It is true if the row that is being read exists, and null otherwise.
pub(super) const ROW_EXISTS: &str = "RowExists";

impl MatchScope<'_, '_> {
    pub fn call(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Bound {
        let name = call.name.as_str();
        match (name, &call.args[..]) {
            ("next" | "match_number", _) if !self.compiler.rule.policy.is_sql() => {
                refuse(checker, ast, format!("EPL has no `{name}`"), "a `match` node has it")
            }
            ("classifier", []) => self.classifier(Pick::NEWEST, ast, checker),
            ("classifier", _) => {
                let help = "write classifier(), or classifier(S) for the last row of a subset";
                refuse(checker, ast, "`classifier` takes nothing, or a name in the pattern", help)
            }
            ("match_number", []) => {
                let rule = &mut self.compiler.rule;
                rule.numbers_matches = true;
                rule.tries_starts_in_turn |= self.is_in_condition;
                // A key that keeps its last row is never forgotten, and so keeps its count.
                rule.reach = rule.reach.max(1);
                Some(self.slot(Read::MatchNumber, Type::Int))
            }
            ("match_number", _) => refuse(checker, ast, "`match_number` takes no arguments", "write match_number()"),
            ("running" | "final", _) => {
                self.viewed(ast, checker, |scope, value, checker| checker.compile(value, scope).map(Binding::Expr))
            }
            ("prev" | "next", _) => {
                let (value, rows) = value_and_offset(call, ast, 1, checker)?;
                let back = if name == "prev" { rows as i64 } else { -(rows as i64) };
                self.viewed(value, checker, |scope, value, checker| {
                    let (pick, value) = match &value.node {
                        Node::Call(inner) if is_navigation(inner) => scope.navigation(inner, value, checker)?,
                        _ => (Pick { variable: scope.variable_of(value, checker)?, ..Pick::NEWEST }, value),
                    };
                    scope.picked(pick, back, value, checker)
                })
            }
            _ if is_navigation(call) => {
                let (pick, value) = self.navigation(call, ast, checker)?;
                self.picked(pick, 0, value, checker)
            }
            _ => self.aggregate(ast, checker),
        }
    }

    /// Binds a value under the `running` or `final` that stands before it, if either does.
    fn viewed(
        &mut self,
        ast: &Ast,
        checker: &mut Checker,
        bind: impl FnOnce(&mut Self, &Ast, &mut Checker) -> Bound,
    ) -> Bound {
        let call = match &ast.node {
            Node::Call(call) if matches!(call.name.as_str(), "running" | "final") => call,
            _ => return bind(self, ast, checker),
        };
        let [value] = &call.args[..] else {
            let message = format!("`{}` goes before `first`, `last` or an aggregate", call.name);
            return refuse(checker, ast, message, "write final sum(price)");
        };
        let is_final = call.name == "final";
        if is_final && self.role != Role::Measure {
            let help = "a condition or an aggregate's argument sees only the rows so far";
            return refuse(checker, ast, "`final` cannot be used here", help);
        }
        let has_many_results = self.compiler.rule.rows_per_match != RowsPerMatch::One;
        let outer = std::mem::replace(&mut self.is_final, is_final && has_many_results);
        let bound = bind(self, value, checker);
        self.is_final = outer;
        bound
    }

    /// The name of the picked row's variable.
    pub fn classifier(&mut self, pick: Pick, ast: &Ast, checker: &mut Checker) -> Bound {
        let (pick, back, tracked_at) = self.locate(pick, 0, ast, checker)?;
        let rule = &mut self.compiler.rule;
        match self.role {
            Role::Condition(own) if (pick, back) == (Pick::NEWEST, 0) => {
                return Some(Binding::Rewrite(Ast::literal(rule.pattern.name(own).to_owned(), &ast.range)));
            }
            Role::Condition(_) if !rule.classified.contains(&(pick, back)) => rule.classified.push((pick, back)),
            Role::Argument(_) if back != 0 => {
                let help = "write collect(classifier()) for the variables of all rows";
                return refuse(checker, ast, "an aggregate reads only each row's own variable", help);
            }
            _ => {}
        }
        Some(self.slot(Read::Classifier { pick, back, tracked_at }, Type::String))
    }

    fn navigation<'a>(&self, call: &'a Call, ast: &Ast, checker: &mut Checker) -> Option<(Pick, &'a Ast)> {
        let (value, offset) = value_and_offset(call, ast, 0, checker)?;
        Some((Pick { variable: self.variable_of(value, checker)?, from_end: call.name == "last", offset }, value))
    }

    fn picked(&mut self, pick: Pick, back: i64, value: &Ast, checker: &mut Checker) -> Bound {
        let is_of_match =
            |part: &Ast| matches!(&part.node, Node::Call(call) if matches!(&*call.name, "classifier" | "match_number"));
        if value.any(|part| spans_rows(part) && !is_of_match(part)) {
            return refuse(checker, value, "this must be a value of one row", "for two rows back, write prev(x, 2)");
        }
        if !value.any(is_of_match) {
            return self.cell(pick, back, value, checker);
        }
        // Such a value cannot be worked out ahead of the match, so each of its parts is read from that row.
        let branches = vec![(Ast::call(ROW_EXISTS, Vec::new(), &value.range), value.clone())];
        let guarded = Ast::new(Node::Case { subject: None, branches, otherwise: None }, value.range.clone());
        let is_bare = matches!(&value.node, Node::Call(call) if call.name == "classifier");
        self.navigated = Some((pick, back));
        let expr = checker.compile(if is_bare { value } else { &guarded }, self);
        self.navigated = None;
        expr.map(Binding::Expr)
    }
}

/// Whether a call of `first` or `last` picks a row, as it does unless it is filtered like an aggregate.
fn is_navigation(call: &Call) -> bool {
    matches!(call.name.as_str(), "first" | "last") && call.is_plain()
}

fn value_and_offset<'a>(call: &'a Call, ast: &Ast, usual: u64, checker: &mut Checker) -> Option<(&'a Ast, u64)> {
    match &call.args[..] {
        [value] if call.is_plain() => Some((value, usual)),
        [value, rows] if call.is_plain() => Some((value, offset(rows, checker)?)),
        _ => {
            let name = &call.name;
            let help = format!("write {name}(price) or {name}(price, 2)");
            refuse(checker, ast, format!("`{name}` takes a value, and perhaps a number of rows"), &help)
        }
    }
}
