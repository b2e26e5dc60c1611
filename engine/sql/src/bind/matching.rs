//! Plans a `match_recognize` as a `match` node.

use std::ops::Range;

use serde_json::{Map, Value, json};
use weir_core::{
    event::{Field, Schema, time::format_duration},
    expr::{Dialect, TokenKind, tokenize},
    fault::TextError,
};
use weir_node::Finding;
use weir_rules::RowMatch;

use super::{
    Binder, advise,
    names::{Named, Reach, Table, best},
};
use crate::{
    Outcome,
    catalog::Column,
    relation::{Relation, Step},
    scalar::{Scalar, spelled, spliced},
    syntax::{Matching, Name},
};

impl Binder<'_, '_> {
    pub(super) fn matched(&mut self, matching: &Matching, range: &Range<usize>) -> Outcome<(Relation, Table)> {
        let read = |binder: &mut Self| {
            Ok((binder.plain_columns(&matching.by)?, binder.plain_columns(matching.time.as_slice())?))
        };
        let (relation, table, (by, time)) = self.with_table(&matching.table, read)?;
        if let Some((column, ast)) = time.first().zip(matching.time.as_ref()) {
            self.check_timed(&relation, &Scalar::new(column, &ast.range), "`match_recognize`")?;
        }
        let mut reads: Vec<(String, Column)> =
            table.reached(true).map(|(name, column)| (name.to_owned(), column)).collect();
        let name_of = |column: &Column| match reads.iter().find(|(_, known)| known == column) {
            Some((name, _)) => name.clone(),
            None => reads.push_mut((self.catalog.name(*column).to_owned(), *column)).0.clone(),
        };
        let by: Vec<String> = by.iter().map(name_of).collect();
        let fields = reads.iter().map(|(name, column)| Field::new(name, self.catalog.ty(*column))).collect();
        let settings = self.match_settings(matching, &by, &reads)?;
        let schema = self.cx.trial::<RowMatch>(&settings, Schema { open: table.is_open, ..Schema::closed(fields) });
        let schema = schema.map_err(|finding| placed(*finding, matching, range))?;
        if schema.fields.is_empty() {
            return advise(
                range,
                "a match would have no columns",
                "add `measures`, as in `measures last(B.price) as price`",
            );
        }
        let gives: Vec<Column> = schema.fields.iter().map(|field| self.catalog.add(&field.name, field.ty)).collect();
        let named = |(field, column): (&Field, &Column)| Named {
            name: field.name.clone(),
            column: *column,
            reach: Reach::Both,
        };
        let own = Table { columns: schema.fields.iter().zip(&gives).map(named).collect(), ..Table::default() };
        reads.extend(
            table
                .scan
                .filter(|_| table.is_open)
                .map(|scan| (String::new(), self.catalog.reading(scan, crate::catalog::Read::Rest))),
        );
        let gives = schema.fields.iter().map(|field| field.name.clone()).zip(gives).collect();
        Ok((relation.then(Step::Match { settings, reads, gives }, range), own))
    }

    fn match_settings(&self, matching: &Matching, by: &[String], reads: &[(String, Column)]) -> Outcome<Value> {
        let text = self.parser.text();
        // The node minds the case of names, and SQL does not.
        let respelled = |range: &Range<usize>| {
            let part = &text[range.clone()];
            let tokens = tokenize(part, Dialect::Sql, self.catalog.params);
            let is_column = |pair: &&[_]| matches!(pair, [word, next] if is_word(word) && !is_symbol(next, "(") && !is_symbol(next, "."));
            let edits = tokens.windows(2).filter(is_column).filter_map(|pair| {
                let name = best(&part[pair[0].range.clone()], reads.iter().map(|(name, _)| (&name[..], name))).pop()?;
                Some((pair[0].range.clone(), spelled(name))).filter(|(range, name)| range.len() == name.len())
            });
            spliced(part, 0..part.len(), edits.collect())
        };
        let texts = |named: &[(Name, Range<usize>)]| {
            named.iter().map(|(name, range)| (name.text.clone(), json!(respelled(range)))).collect::<Map<_, _>>()
        };
        let mut settings = json!({"by": by, "pattern": text[matching.pattern.clone()], "define": texts(&matching.definitions), "emit": texts(&matching.measures)});
        if let Some(after) = &matching.after_match {
            settings["after_match"] = json!(text[after.clone()].split_whitespace().collect::<Vec<_>>().join(" "));
        }
        if let Some(within) = &matching.within {
            settings["within"] = json!(format_duration(self.duration(within)?));
        }
        if matching.rows != "one" {
            settings["rows"] = json!(matching.rows);
        }
        for (name, variables) in &matching.subsets {
            settings["subset"][&name.text] = variables.iter().map(|variable| variable.text.clone()).collect();
        }
        Ok(settings)
    }
}

fn is_word(token: &weir_core::expr::Token) -> bool {
    token.kind == TokenKind::Word
}

fn is_symbol(token: &weir_core::expr::Token, symbol: &'static str) -> bool {
    token.kind == TokenKind::Symbol(symbol)
}

/// A problem of the node, at the part of the query that its setting came from.
fn placed(finding: Finding, matching: &Matching, whole: &Range<usize>) -> TextError {
    let entry = |named: &[(Name, Range<usize>)], key: &str| {
        named.iter().find(|(name, _)| name.text == key).map(|(_, range)| range.clone())
    };
    let setting = match &finding.at.0.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["pattern"] => Some(matching.pattern.clone()),
        ["after_match"] => matching.after_match.clone(),
        ["define", key] => entry(&matching.definitions, key),
        ["emit", key] => entry(&matching.measures, key),
        _ => None,
    };
    let range = match (setting, finding.range) {
        (Some(setting), Some(part)) if part.end <= setting.len() => {
            setting.start + part.start..setting.start + part.end
        }
        (setting, _) => setting.unwrap_or_else(|| whole.clone()),
    };
    TextError::new(range, finding.message).with_help(finding.help)
}
