//! The entries of `set` and `drop` that are paths. They are carried out on each event's JSON text.

use std::sync::Arc;

use weir_core::{
    event::{
        Batch, Column, Field, JsonWriter, Schema, Type, json,
        path::{self, Overlap, PathStep},
    },
    expr::{Ast, EventScope, Expr, Failures, paths, unknown_field},
    fault::did_you_mean,
};
use weir_node::{At, Build};

/// Whether the path goes on inside this field.
fn leads_into(path: &[PathStep], field: &Field) -> bool {
    matches!(path::overlap(&field.name, path), Overlap::Spells(count) if count < path.len())
}

/// Whether the path goes on inside this field, which can hold an object or a list.
fn opens(path: &[PathStep], field: &Field) -> bool {
    field.ty == Type::Json && leads_into(path, field)
}

fn warn_of_slips(at: &At, path: &[PathStep], cx: &mut Build<'_>) {
    let names: Vec<&str> = path.iter().map_while(PathStep::name).collect();
    let slip = (2..=names.len()).find_map(|count| paths::misspelt_member(cx.input(), &names[..count], 0..0));
    if let Some(slip) = slip {
        cx.warning(at.clone(), slip.message).help(slip.help);
    }
}

/// What an entry of `drop` leads to. The fields that go with it are taken out of `kept`.
pub fn dropped(index: usize, written: &str, kept: &mut Schema, cx: &mut Build<'_>) -> Option<Vec<PathStep>> {
    let schema = cx.input();
    let at = At::from(("drop", index));
    let whole = || vec![PathStep::Member(written.to_owned())];
    let path = path::read_field(written);
    let is_one_name = |path: &Vec<PathStep>| path::flat_name(path).is_none_or(|flat| flat != written);
    let path = path.filter(|path| !(schema.index_of(written).is_some() && is_one_name(path))).unwrap_or_else(whole);
    let is_exact = |field: &Field| path::overlap(&field.name, &path) == Overlap::Spells(path.len());
    let keeps_below = schema.fields.iter().any(|field| is_exact(field) && field.ty != Type::Json);
    let goes = |field: &Field| is_exact(field) || (!keeps_below && path::overlap(&field.name, &path) == Overlap::Below);
    kept.fields.retain(|field| !goes(field));
    if schema.fields.iter().any(|field| goes(field) || opens(&path, field)) {
        warn_of_slips(&at, &path, cx);
    } else if let Some(field) = schema.fields.iter().find(|field| !schema.open && leads_into(&path, field)) {
        cx.error(at, format!("`{}` has the type {}, so nothing is inside it", field.name, field.ty))
            .help("if it holds JSON text, read it first, in a `map` with cast(x as json)".to_owned());
        return None;
    } else if !schema.open {
        let known: Vec<String> = schema.names().map(str::to_owned).collect();
        cx.text_error(at, unknown_field(written, 0..written.len(), &known));
        return None;
    } else if let Some(help) = did_you_mean(written, schema.names()) {
        cx.warning(at, format!("no field `{written}` is known here")).help(help);
    }
    Some(path)
}

/// The path that a key of `set` stands for, unless it is the name of one whole field, as `p99.9` and `Size [m]` are.
pub fn set_path(key: &str, schema: &Schema) -> Option<Vec<PathStep>> {
    let path = path::read_field(key).filter(|path| path.len() > 1)?;
    if schema.fields.iter().any(|field| opens(&path, field)) {
        return Some(path);
    }
    let is_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-@$".contains(c));
    let is_name = |name: &str| is_word(name) && !name.starts_with(|c: char| c.is_ascii_digit());
    let is_plain = key.contains(['"', '\'', '`']) || path.iter().filter_map(PathStep::name).all(is_name);
    let is_flat = schema.index_of(key).is_some() || schema.fields.iter().any(|field| leads_into(&path, field));
    (is_plain && !is_flat).then_some(path)
}

/// The name that a key of `set` has in quotes, which keep its dots from making it a path.
pub fn unquoted(key: &str) -> String {
    let name = path::read_field(key).filter(|path| path.len() == 1 && key.starts_with(['"', '`']));
    name.and_then(|path| path::flat_name(&path)).unwrap_or_else(|| key.to_owned())
}

/// One entry of `set` whose key is a path.
pub struct Setting {
    key: String,
    path: Vec<PathStep>,
    /// With `[]` in the path, it gives a list with the value for each element.
    expr: Expr,
}

impl Setting {
    /// Also notes in `output` what the entry adds or changes.
    pub fn compile(
        (key, text): (&str, &str),
        path: Vec<PathStep>,
        scope: &mut EventScope,
        output: &mut Schema,
        cx: &mut Build<'_>,
    ) -> Option<Setting> {
        let mut ast = cx.parse(("set", key), text)?;
        for end in (1..path.len()).rev().filter(|end| path[*end] == PathStep::Every) {
            let list = paths::tree_of(&path[..end], &ast.range)?;
            let each = paths::tree_of(&path[..=end], &ast.range)?;
            ast = Ast::for_each(list, each, ast);
        }
        let expr = cx.checked(("set", key), |checker| checker.compile(&ast, scope))?;
        let flat = path::flat_name(&path);
        if let Some(index) = flat.as_ref().and_then(|flat| output.index_of(flat)) {
            output.fields[index] = Field::new(&output.fields[index].name, Type::Json);
        }
        if flat.is_some() || output.index_of(path[0].name()?).is_some() {
            note_members(&mut output.fields, &path);
        } else if !output.open && !output.fields.iter().any(|field| opens(&path, field)) {
            let known: Vec<String> = output.names().map(str::to_owned).collect();
            cx.error(("set", key), format!("there is no list in `{key}` to set an element of"))
                .help(unknown_field(path[0].name()?, 0..0, &known).help);
            return None;
        }
        Some(Setting { key: key.to_owned(), path, expr })
    }
}

/// Makes the path known, so that reading it later is not taken for a slip.
fn note_members(fields: &mut Vec<Field>, path: &[PathStep]) {
    let Some(name) = path.first().and_then(PathStep::name) else { return };
    let known = fields.iter().position(|field| field.name == name);
    let field = match known {
        Some(index) => &mut fields[index],
        None => fields.push_mut(Field::new(name, Type::Json)),
    };
    field.ty = Type::Json;
    note_members(&mut field.members, &path[1..]);
}

/// All that a `map` does inside fields.
pub struct Edits {
    pub dropped: Vec<Vec<PathStep>>,
    pub settings: Vec<Setting>,
}

impl Edits {
    /// The events without what is dropped. `kept` has the fields that stay.
    pub fn drop_from(&self, events: Batch, kept: &Arc<Schema>) -> Batch {
        if self.dropped.is_empty() {
            return events;
        }
        let has_flat_keys = |name: &str| {
            let may_have = paths::flat_key_test(name);
            events.schema().open && (0..events.len()).filter_map(|row| events.raw(row)).any(may_have)
        };
        let is_whole_field =
            |path: &Vec<PathStep>| matches!(&path[..], [PathStep::Member(name)] if !has_flat_keys(name));
        let is_simple = self.dropped.iter().all(is_whole_field);
        let gone = events.schema().names().filter(|name| kept.index_of(name).is_none()).map(str::to_owned);
        let mut names: Vec<String> = gone.collect();
        if is_simple {
            names.extend(self.dropped.iter().filter_map(|path| path::flat_name(path)));
            return events.without(kept.clone(), &names);
        }
        let is_changed = |field: &Field| self.dropped.iter().any(|path| opens(path, field));
        let remove =
            |_, text: String| self.dropped.iter().fold(text, |text, path| path::remove(&text, path).into_owned());
        let edited = rewritten(&events, kept, is_changed, remove);
        if names.is_empty() { edited } else { edited.without(kept.clone(), &names) }
    }

    /// `events` with the values that the settings give for `input`. `output` has their fields.
    pub fn set_in(
        &self,
        events: Batch,
        output: &Arc<Schema>,
        (scope, input): (&EventScope, &Batch),
        failures: &mut Failures,
    ) -> Batch {
        if self.settings.is_empty() {
            return events;
        }
        let compute = |setting: &Setting| {
            let values = setting.expr.eval_columns(input.len(), &scope.over(input));
            failures.merge(values.failures.of_setting(&setting.key));
            values.column
        };
        let columns: Vec<Column> = self.settings.iter().map(compute).collect();
        let mut misfits = Vec::new();
        let is_changed = |field: &Field| {
            let is_on_path =
                |setting: &Setting| matches!(path::overlap(&field.name, &setting.path), Overlap::Spells(_));
            field.ty == Type::Json && self.settings.iter().any(is_on_path)
        };
        let events = rewritten(&events, output, is_changed, |row, mut text| {
            for (setting, column) in self.settings.iter().zip(&columns) {
                let value = json::text_of(&column.get(row));
                match path::set(&text, &setting.path, &value).map(String::from) {
                    Ok(changed) => text = changed,
                    Err(why) => misfits.push((row as u32, format!("{}: {why}", setting.key))),
                }
            }
            text
        });
        failures.merge(Failures::new(misfits));
        events
    }
}

fn rewritten(
    events: &Batch,
    schema: &Arc<Schema>,
    is_changed: impl Fn(&Field) -> bool,
    mut edit: impl FnMut(usize, String) -> String,
) -> Batch {
    let writer = JsonWriter::new(events);
    let texts = (0..events.len()).map(|row| edit(row, json::written(|out| writer.write(row, out))));
    events.with_raw(schema.clone(), texts, is_changed)
}
