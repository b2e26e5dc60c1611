//! Parses text into fields that are known before the run: a regular expression's groups, or a log line's parts.

use std::borrow::Cow;

use regex::Regex;
use weir_core::{
    event::{Batch, Column, Field, Type, Value, time_text::TimeReader},
    fault::did_you_mean,
};
use weir_formats::{LineForm, converted_column};
use weir_node::{Build, MAIN, Port};

use super::Parsed;

pub struct Parts {
    cutter: Cutter,
    fields: Vec<Field>,
    port: Port,
}

enum Cutter {
    /// A regular expression, with the index of each named group.
    Regex(Regex, Vec<usize>),
    /// A log format, with the index of each field's cell.
    Form(LineForm, Vec<usize>),
}

impl Parts {
    pub fn of_regex(cx: &mut Build<'_>, text: &str, declared: &[Field]) -> Option<Parts> {
        let regex = cx.regex("regex", text)?;
        let named =
            regex.capture_names().enumerate().filter_map(|(at, name)| Some((at, Field::new(name?, Type::String))));
        let (groups, fields): (Vec<usize>, Vec<Field>) = named.unzip();
        if fields.is_empty() {
            cx.warning("regex", "this has no named group, so it adds no field")
                .help(r"name one like (?P<user>\w+)".to_owned());
        }
        Some(Parts::declare(cx, Cutter::Regex(regex, groups), fields, declared))
    }

    /// The parts after `last_usual` become fields only if they are declared.
    pub fn of_form(cx: &mut Build<'_>, form: LineForm, last_usual: &str, declared: &[Field]) -> Parts {
        let headings = form.headings();
        let last = headings.iter().position(|heading| heading.name == last_usual).unwrap_or(usize::MAX);
        let all = headings.into_iter().map(|heading| Field::new(heading.name, heading.ty.unwrap_or(Type::String)));
        let is_wanted = |(at, field): &(usize, Field)| *at <= last || declared.iter().any(|own| own.name == field.name);
        let (cells, fields) = all.enumerate().filter(is_wanted).unzip();
        Parts::declare(cx, Cutter::Form(form, cells), fields, declared)
    }

    fn declare(cx: &mut Build<'_>, cutter: Cutter, mut fields: Vec<Field>, declared: &[Field]) -> Parts {
        for Field { name, ty, .. } in declared {
            match fields.iter_mut().find(|field| field.name == *name) {
                Some(field) => field.ty = *ty,
                None => {
                    let help = did_you_mean(name, fields.iter().map(|field| field.name.as_str()));
                    cx.error(("fields", name), format!("parsing gives no field `{name}`")).help(help);
                }
            }
        }
        Parts { cutter, port: cx.output_extending(MAIN, &fields), fields }
    }

    pub fn parse(&self, input: &Batch, texts: &Column, times: &TimeReader) -> Parsed<'_> {
        let texts: Vec<Value<'_>> = texts.values().collect();
        let numbered = (0..).zip(&texts).filter_map(|(row, text)| Some((row, text.as_str()?)));
        let (mut rows, mut cells): (Vec<u32>, Vec<Option<Cow<'_, str>>>) = Default::default();
        match &self.cutter {
            Cutter::Regex(regex, groups) => {
                let mut found = regex.capture_locations();
                for (row, text) in numbered {
                    if regex.captures_read(&mut found, text).is_some() {
                        rows.push(row);
                        cells.extend(
                            groups.iter().map(|group| found.get(*group).map(|(start, end)| text[start..end].into())),
                        );
                    }
                }
            }
            Cutter::Form(form, wanted) => {
                for (row, parts) in numbered.filter_map(|(row, text)| Some((row, form.cells(text.trim_end())?))) {
                    rows.push(row);
                    cells.extend(wanted.iter().map(|at| parts.get(*at).filter(|part| !part.is_empty()).cloned()));
                }
            }
        }
        let mut misfits = Vec::new();
        let column = |(index, field): (usize, &Field)| {
            let values = (0..rows.len()).map(|place| cells[place * self.fields.len() + index].as_deref().into());
            converted_column(values, field, times, &mut misfits)
        };
        let columns = self.fields.iter().enumerate().map(column).collect();
        Parsed { port: &self.port, events: self.port.extend(input.take(&rows), columns), rows, misfits }
    }
}
