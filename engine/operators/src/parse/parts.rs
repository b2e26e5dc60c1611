//! Parses text into fields that are known before the run: a regular expression's groups, or a log line's parts.

use arrow_array::{Array, Int64Array, StringViewArray};
use arrow_buffer::NullBufferBuilder;
use weir_core::{
    event::{Batch, Column, Field, TextViews, Type, time_text::TimeReader},
    expr::pattern::{Groups, Pattern},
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
    Regex(Box<Pattern>, Vec<usize>),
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
        Some(Parts::declare(cx, Cutter::Regex(Box::new(regex.into()), groups), fields, declared))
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
        let shared = match texts {
            Column::String(texts) | Column::Json(texts) => &texts.data_buffers()[..],
            _ => &[],
        };
        let mut rows = Vec::with_capacity(texts.len());
        let new_cells = |_| Cells { texts: TextViews::new(shared, texts.len()), nulls: NullBufferBuilder::new(0) };
        let mut cells: Vec<Cells<'_>> = self.fields.iter().map(new_cells).collect();
        let mut found = Groups::default();
        for row in 0..texts.len() {
            let value = texts.get(row);
            let Some(text) = value.as_str() else { continue };
            match &self.cutter {
                Cutter::Regex(pattern, groups) if pattern.find(text, 0, &mut found) => {
                    let parts = groups.iter().map(|group| found.get(*group).map(|place| &text[place]));
                    cells.iter_mut().zip(parts).for_each(|(cells, part)| cells.push(part));
                }
                Cutter::Form(form, wanted) if let Some(parts) = form.cells(text.trim_end()) => {
                    let parts =
                        wanted.iter().map(|at| parts.get(*at).map(|part| &**part).filter(|part| !part.is_empty()));
                    cells.iter_mut().zip(parts).for_each(|(cells, part)| cells.push(part));
                }
                _ => continue,
            }
            rows.push(row as u32);
        }
        let mut misfits = Vec::new();
        let column = |(cells, field): (Cells<'_>, &Field)| cells.into_column(field, times, &mut misfits);
        let columns = cells.into_iter().zip(&self.fields).map(column).collect();
        Parsed { port: &self.port, events: self.port.extend(input.take(&rows), columns), rows, misfits }
    }
}

/// One field's text in each event that fits.
struct Cells<'a> {
    texts: TextViews<'a>,
    nulls: NullBufferBuilder,
}

impl Cells<'_> {
    #[inline(always)]
    fn push(&mut self, text: Option<&str>) {
        self.texts.push(text.unwrap_or_default());
        self.nulls.append(text.is_some());
    }

    fn into_column(mut self, field: &Field, times: &TimeReader, misfits: &mut Vec<(u32, String)>) -> Column {
        let texts = self.texts.finish(self.nulls.finish());
        if field.ty == Type::String {
            return Column::String(texts);
        }
        if field.ty == Type::Int
            && let Some(ints) = plain_ints(&texts)
        {
            return Column::Int(ints);
        }
        converted_column(texts.iter().map(Into::into), field, times, misfits)
    }
}

/// The numbers, if every text is nothing but one.
fn plain_ints(texts: &StringViewArray) -> Option<Int64Array> {
    let mut ints = Vec::with_capacity(texts.len());
    for text in texts {
        ints.push(text.map_or(Some(0), weir_formats::plain_int)?);
    }
    Some(Int64Array::new(ints.into(), texts.nulls().cloned()))
}
