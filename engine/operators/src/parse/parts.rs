//! Parses text into fields that are known before the run: a regular expression's groups, or a log line's parts.

use std::cell::OnceCell;

use arrow_array::{Array, Int64Array, StringViewArray};
use arrow_buffer::NullBufferBuilder;
use weir_core::{
    event::{Batch, Column, Field, TextViews, Type, time_text::TimeReader},
    expr::pattern::Groups,
    fault::did_you_mean,
};
use weir_formats::{LineForm, converted_column};
use weir_node::{Build, MAIN, Port};

use super::{Parsed, patterns::Alternative};

pub struct Parts {
    cutter: Cutter,
    fields: Vec<Field>,
    port: Port,
}

enum Cutter {
    Patterns(Vec<Alternative>),
    /// A log format, with the index of each field's cell.
    Form(LineForm, Vec<usize>),
}

impl Parts {
    pub fn of_patterns(
        cx: &mut Build<'_>,
        patterns: Vec<Alternative>,
        fields: Vec<Field>,
        declared: &[Field],
    ) -> Parts {
        Parts::declare(cx, Cutter::Patterns(patterns), fields, declared)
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

    pub fn parse(&self, input: &Batch, texts: &Column, times: &TimeReader, keeps_unmatched: bool) -> Parsed<'_> {
        let shared = match texts {
            Column::String(texts) | Column::Json(texts) => &texts.data_buffers()[..],
            _ => &[],
        };
        let mut rows = Vec::with_capacity(texts.len());
        let new_cells = |_| Cells { texts: TextViews::new(shared, texts.len()), nulls: NullBufferBuilder::new(0) };
        let mut cells: Vec<Cells<'_>> = self.fields.iter().map(new_cells).collect();
        // Each pattern has its own number of groups.
        let mut found: Vec<Groups> = match &self.cutter {
            Cutter::Patterns(patterns) => patterns.iter().map(|_| Groups::default()).collect(),
            Cutter::Form(..) => Vec::new(),
        };
        // An event keeps its own value of a field that nothing in its text stands for.
        let earlier: Vec<OnceCell<Column>> = self.fields.iter().map(|_| OnceCell::new()).collect();
        let keep = |cells: &mut Cells<'_>, field: usize, row: usize| {
            let name = &self.fields[field].name;
            let column = earlier[field].get_or_init(|| match input.schema().index_of(name) {
                Some(index) => input.column(index).clone(),
                None => input.unlisted_column(name),
            });
            cells
                .push(Some(column.get(row)).filter(|value| !value.is_null()).map(|value| value.to_string()).as_deref());
        };
        for row in 0..texts.len() {
            let value = texts.get(row);
            match (&self.cutter, value.as_str()) {
                (Cutter::Patterns(patterns), Some(text))
                    if let Some(first) =
                        (0..patterns.len()).find(|at| patterns[*at].pattern.find(text, 0, &mut found[*at])) =>
                {
                    for (field, (cells, groups)) in cells.iter_mut().zip(&patterns[first].groups).enumerate() {
                        match groups.is_empty() {
                            true => keep(cells, field, row),
                            false => cells.push(
                                groups.iter().find_map(|group| found[first].get(*group)).map(|place| &text[place]),
                            ),
                        }
                    }
                }
                (Cutter::Form(form, wanted), Some(text)) if let Some(parts) = form.cells(text.trim_end()) => {
                    let parts =
                        wanted.iter().map(|at| parts.get(*at).map(|part| &**part).filter(|part| !part.is_empty()));
                    cells.iter_mut().zip(parts).for_each(|(cells, part)| cells.push(part));
                }
                _ if keeps_unmatched => cells.iter_mut().enumerate().for_each(|(field, cells)| keep(cells, field, row)),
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
