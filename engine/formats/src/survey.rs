//! Reads one file, or its start, before a run, for its types and the order of its times.

use weir_core::{
    event::{
        Micros, Type,
        time::MILLISECOND,
        time_text::{Calendar, DayOrder, Evidence, Reading},
    },
    fault::did_you_mean,
    pool::Pool,
};

use super::{
    DecimalMark, Diagnostic, ReadOptions,
    ahead::Ahead,
    cells::{Convention, Header, surplus_cells},
    chunks::{CHUNK_BYTES, Position},
    decoded::{Findings, Rejects},
    decoder::survey_chunk,
    input::Input,
    layout::{Body, Layout},
    logs::decimals::Decimals,
    stamps::{Timing, settle},
    tally::{Found, Tallies, Tally},
};

/// What a record counts for in a sample, where a format's position tells no bytes.
const LEAST_RECORD_BYTES: u64 = 64;

/// The times of a file's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The time of the first event in the file.
    pub first: Micros,
    pub earliest: Micros,
    pub latest: Micros,
    /// The furthest that an event lies behind the latest one before it.
    pub disorder: Micros,
    /// How many events are out of order.
    pub behind: u64,
}

/// What one file holds.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub events: u64,
    pub span: Option<Span>,
    pub lacks_year: bool,
    /// Whether any time has to be completed from the times before it.
    pub(super) has_open_times: bool,
    /// Whether any time has a fraction of a millisecond.
    pub has_micros: bool,
    /// The orders of day and month that the file's dates prove, which may settle how another file is read.
    pub(super) day_orders: Vec<DayOrder>,
    pub(super) decimal: Option<DecimalMark>,
    pub(super) malformed: Rejects,
    pub(super) timeless: Rejects,
}

#[derive(Clone)]
pub(super) struct Survey {
    pub summary: Summary,
    pub tallies: Tallies,
    pub timing: Timing,
    /// The calendar as this file leaves it, for completing the times of the next file.
    pub calendar: Calendar,
    pub warnings: Vec<Diagnostic>,
    /// How many lines were read, if the survey stopped before the end of the file.
    pub sampled_lines: Option<u64>,
    pub evidence: Evidence,
    pub headers: Vec<Header>,
    decimals: Decimals,
    first_line_not_utf8: Option<u64>,
}

impl Survey {
    /// Reads the file once, and again if the first reading showed that its columns or times must be read otherwise.
    ///
    /// With `most_bytes`, each reading stops after about that much.
    pub fn of(
        input: &Input,
        layout: &mut Layout,
        options: &ReadOptions,
        calendar: Calendar,
        most_bytes: Option<u64>,
        pool: &Pool,
    ) -> Result<Survey, Diagnostic> {
        let read = |layout: &Layout, timing, is_second_look| {
            let shared = (layout.clone(), Timing::clone(&timing), options.clone());
            let (chunks, _) = layout.open(input, CHUNK_BYTES, Position::default())?;
            let ahead = Ahead::new(chunks, pool, move |chunk| {
                survey_chunk(chunk, &shared.0, &shared.1, &shared.2, is_second_look || most_bytes.is_some())
            });
            Survey::new(layout, timing, calendar).read(ahead, most_bytes)
        };
        let mut survey = read(layout, Timing::of(layout, options), false)?;
        if let Body::Cells(table) = &mut layout.body
            && table.follow(&survey.headers, options)?
        {
            survey = read(layout, Timing::of(layout, options), false)?;
        }
        let mut timing = survey.timing.clone();
        timing.respell(survey.tallies.fields.keys().map(String::as_str));
        if timing != survey.timing {
            survey = read(layout, timing.clone(), false)?;
        }
        timing.reader = survey.evidence.settle(&timing.reader).map_err(|why| Diagnostic::new("time_format", why))?;
        let is_unclear = |tally: &Tally| matches!(tally, Tally::Cells(cells) if cells.needs_second_look());
        // A sample is small, so it has had a close look the first time.
        if timing != survey.timing || (most_bytes.is_none() && survey.tallies.fields.values().any(is_unclear)) {
            survey = read(layout, timing, true)?;
        }
        survey.check_time(layout)?;
        survey.summary.day_orders = survey.evidence.proven_orders();
        survey.warnings = survey.remarks();
        Ok(survey)
    }

    /// A survey that has seen no record yet.
    pub fn new(layout: &Layout, timing: Timing, calendar: Calendar) -> Survey {
        Survey {
            summary: Summary::default(),
            tallies: Tallies::of_layout(layout),
            timing,
            calendar,
            warnings: Vec::new(),
            sampled_lines: None,
            evidence: Evidence::default(),
            headers: Vec::new(),
            decimals: Decimals::default(),
            first_line_not_utf8: None,
        }
    }

    /// The warnings about the file's times and its encoding.
    pub fn remarks(&self) -> Vec<Diagnostic> {
        let doubt = self.evidence.doubt(&self.timing.reader).map(|doubt| Diagnostic::new("time_format", doubt));
        let encoding = self.first_line_not_utf8.map(|line| {
            Diagnostic::new("encoding", format!("line {line} is not UTF-8, so its encoding is guessed"))
                .with_help("name it in `encoding`, as in `windows-1252` or `shift_jis`".to_owned())
        });
        doubt.into_iter().chain(encoding).collect()
    }

    fn read(mut self, mut ahead: Ahead<Findings>, most_bytes: Option<u64>) -> Result<Survey, Diagnostic> {
        while let Some((findings, position)) = ahead.next(ahead.full_depth())? {
            self.add(findings);
            if most_bytes.is_some_and(|most| position.bytes.max(position.lines * LEAST_RECORD_BYTES) >= most) {
                self.sampled_lines = Some(position.lines);
                break;
            }
        }
        Ok(self)
    }

    pub fn add(&mut self, mut findings: Findings) {
        let summary = &mut self.summary;
        let stamps = &mut findings.stamps;
        summary.events += stamps.times.len() as u64;
        summary.has_open_times |= !stamps.open.is_empty();
        summary.lacks_year |= stamps.open.iter().any(|(_, reading)| matches!(reading, Reading::Partial(_)));
        settle(&mut stamps.times, &stamps.open, &mut self.calendar, &self.timing.reader);
        if let Some(&first) = stamps.times.first().filter(|_| !self.timing.fields.is_empty()) {
            let span =
                summary.span.get_or_insert(Span { first, earliest: first, latest: first, disorder: 0, behind: 0 });
            for &time in &stamps.times {
                span.earliest = span.earliest.min(time);
                span.latest = span.latest.max(time);
                span.disorder = span.disorder.max(span.latest - time);
                summary.has_micros |= time % MILLISECOND != 0;
                span.behind += u64::from(time < span.latest);
            }
        }
        summary.malformed.merge(findings.malformed);
        summary.timeless.merge(findings.timeless);
        self.tallies.merge(findings.tallies);
        self.evidence.merge(findings.evidence);
        self.decimals.merge(findings.decimals);
        self.headers.append(&mut findings.headers);
        self.first_line_not_utf8 = self.first_line_not_utf8.or(findings.first_line_not_utf8);
    }

    /// A time field that not one record has a time in is a mistake in the settings.
    fn check_time(&self, layout: &Layout) -> Result<(), Diagnostic> {
        let Some(first) = self.summary.timeless.first.as_ref().filter(|_| self.summary.events == 0) else {
            return Ok(());
        };
        check_time_names(&self.timing, &self.tallies)?;
        let help =
            (!layout.has_own_time()).then(|| "name another field in `time`, or give its `time_format`".to_owned());
        Err(Diagnostic::new("time", format!("no record has a time; at line {}, {}", first.line, first.reason))
            .with_help(help))
    }

    /// Each field's type, and the decimal mark of each column of a table.
    pub fn fields(
        &mut self,
        layout: &Layout,
        options: &ReadOptions,
    ) -> Result<(Vec<Found>, Vec<DecimalMark>), Diagnostic> {
        let is_typed = layout.frame().is_some_and(|frame| frame.is_typed);
        let columns = self.tallies.fields.values().filter_map(|tally| match tally {
            Tally::Cells(cells) => Some(cells),
            _ => None,
        });
        let convention = Convention::of(columns, options.decimal, layout.separator());
        // Between commas, a cell with a comma may be a list.
        self.summary.decimal =
            convention.proven().filter(|mark| *mark == DecimalMark::Point || layout.separator() != Some(b','));
        let mut fields = Vec::new();
        let mut marks = Vec::new();
        for (column, (name, tally)) in self.tallies.fields.iter().enumerate() {
            let (cells, table) = match (tally, &layout.body) {
                (Tally::Cells(cells), Body::Cells(table)) => (cells, table),
                (Tally::Json { classes, members }, _) => {
                    fields.push(Found { is_text: self.decimals.has(name), ..Found::of_json(name, *classes, members) });
                    continue;
                }
                (Tally::Known(ty), _) => {
                    fields.push(Found { has_long_ints: true, ..Found::new(name, Some(*ty)) });
                    continue;
                }
                _ => continue,
            };
            let heading = table.heading(column);
            let fixed = options.declared(name).or(heading.ty);
            let is_text = fixed.is_some_and(|ty| !ty.is_number());
            let mark = match is_text || is_typed {
                true => DecimalMark::Point,
                false => convention.mark(name, cells, fixed.is_some(), &mut self.warnings)?,
            };
            // In a workbook, `decimal` is about the numbers that it holds as text.
            marks.push(options.decimal.filter(|_| is_typed).unwrap_or(mark));
            if heading.is_optional && fixed == heading.ty && !cells.has_content() {
                continue;
            }
            if fixed.is_none() && !self.timing.fields.contains(name) {
                self.warnings.extend(cells.surprise(name, mark));
            }
            if column >= table.headings.len() {
                self.warnings.push(surplus_cells(name));
            }
            let found = cells.verdict(name, mark);
            fields.push(Found { ty: fixed.or(found.ty), cell_type: found.ty, ..found });
        }
        for (name, warning) in self.decimals.versions().filter(|(name, _)| options.declared(name).is_none()) {
            fields.iter_mut().filter(|found| found.name == name).for_each(|found| found.ty = Some(Type::String));
            self.warnings.push(warning);
        }
        Ok((fields, marks))
    }
}

/// Fails if a time field is none of the input's.
pub(super) fn check_time_names(timing: &Timing, tallies: &Tallies) -> Result<(), Diagnostic> {
    let has = |name: &str| tallies.fields.contains_key(name);
    let is_unknown = |name: &&String| !has(name) && !name.split_once('.').is_some_and(|(outer, _)| has(outer));
    let in_records = timing.fields.iter().zip(&timing.from_folders).filter(|(_, folder)| folder.is_none());
    let Some(unknown) = in_records.map(|(name, _)| name).find(is_unknown) else { return Ok(()) };
    let names = || tallies.fields.keys().map(String::as_str);
    let listed = || format!("the fields are `{}`", names().take(12).collect::<Vec<_>>().join("`, `"));
    Err(Diagnostic::new("time", format!("there is no field `{unknown}`"))
        .with_help(did_you_mean(unknown, names()).unwrap_or_else(listed)))
}
