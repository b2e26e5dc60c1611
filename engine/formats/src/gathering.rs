//! Reads each of a dataset's files beforehand, and joins what they show.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use weir_core::{
    event::{Micros, Schema, Type, time_text::Calendar},
    fault::did_you_mean,
    pool::Pool,
};

use super::{
    DataFile, Dataset, Depth, Diagnostic, ReadOptions, archive,
    guess::{Guess, sample_bytes},
    input::Input,
    labels::{self, Labels},
    layout::{Body, Layout},
    limits::FILES,
    records::Form,
    stamps::Timing,
    survey::{Summary, Survey, check_time_names},
    tally::{Found, Tallies},
    years,
};

pub fn dataset(
    paths: &[PathBuf],
    names: &[String],
    options: &ReadOptions,
    depth: Depth,
    pool: &Pool,
) -> Result<Dataset, Diagnostic> {
    let mut reading = Reading::of(paths, names, options, depth, pool)?;
    if reading.depth == Depth::Sample {
        match reading.dataset() {
            Ok(dataset) if is_fit_to_run_on(&dataset) => return Ok(dataset),
            _ => reading.depth = Depth::Whole,
        }
    }
    let dataset = reading.dataset();
    let remarks = dataset.as_ref().map_or_else(std::slice::from_ref, |dataset| &dataset.warnings[..]);
    let is_in_doubt =
        |remark: &Diagnostic| remark.setting == "decimal" || (remark.setting == "time_format" && dataset.is_err());
    match (reading.entries.len() > 1 && remarks.iter().any(is_in_doubt)).then(|| reading.agreed_options()) {
        Some(options) => Reading { options: &options, ..reading }.dataset(),
        None => dataset,
    }
}

/// Whether samples have told enough. They have not where one file is read by what another one shows.
fn is_fit_to_run_on(dataset: &Dataset) -> bool {
    let stands_alone =
        |file: &DataFile| file.summary.as_ref().is_none_or(|summary| summary.events > 0 && !summary.has_open_times);
    dataset.files.len() == 1
        || (dataset.files.iter().all(stands_alone) && dataset.warnings.iter().all(|remark| remark.setting != "decimal"))
}

/// The value that all of `values` share, or `None` if they differ or there are none.
fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}

/// A dataset that is being surveyed.
struct Reading<'a> {
    options: &'a ReadOptions,
    depth: Depth,
    pool: &'a Pool,
    entries: Vec<Entry<'a>>,
}

/// A file, or a member of an archive.
struct Entry<'a> {
    /// The index of the entry's file among the dataset's paths.
    index: usize,
    path: &'a Path,
    name: String,
    input: Input,
}

impl Entry<'_> {
    fn place(&self, remark: Diagnostic) -> Diagnostic {
        Diagnostic { file: self.index, member: self.input.member().map(str::to_owned), ..remark }
    }
}

/// What reading one file beforehand has shown.
struct Finding {
    /// The index of the file among the dataset's entries.
    index: usize,
    file: DataFile,
    fields: Vec<Found>,
    is_open: bool,
    warnings: Vec<Diagnostic>,
    /// The calendar as this file leaves it, for completing the times of the next file.
    calendar: Calendar,
}

/// The earliest and latest time of a series, if its times have no year.
fn yearless_span(series: &[Finding]) -> Option<(Micros, Micros)> {
    let summaries = series.iter().filter_map(|finding| finding.file.summary.as_ref());
    let spans = summaries.filter(|summary| summary.lacks_year).filter_map(|summary| summary.span);
    spans.map(|span| (span.earliest, span.latest)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl<'a> Reading<'a> {
    fn of(
        paths: &'a [PathBuf],
        names: &[String],
        options: &'a ReadOptions,
        depth: Depth,
        pool: &'a Pool,
    ) -> Result<Reading<'a>, Diagnostic> {
        let mut entries = Vec::new();
        for (index, (path, name)) in paths.iter().zip(names).enumerate() {
            let place = |remark| Diagnostic { file: index, ..remark };
            for input in archive::members(Input::File(path.clone()), options.members.as_ref()).map_err(place)? {
                let name = input.member().map_or_else(|| name.clone(), |member| format!("{name}/{member}"));
                entries.push(Entry { index, path, name, input });
            }
            if entries.len() > FILES {
                return Err(place(Diagnostic::new(
                    "path",
                    format!("with it, there are more than the limit of {FILES} files"),
                )));
            }
        }
        // Files without times are numbered on from one another, which takes their lengths.
        let depth =
            if entries.len() > 1 && options.time.is_empty() && !options.is_timeless { Depth::Whole } else { depth };
        Ok(Reading { options, depth, pool, entries })
    }

    /// The options with what those files that are clear by themselves agree on.
    fn agreed_options(&self) -> ReadOptions {
        let summary = |index| self.read(index, Calendar::default()).ok()?.file.summary;
        let summaries: Vec<Summary> = (0..self.entries.len()).filter_map(summary).collect();
        let mut options = self.options.clone();
        options.decimal = options.decimal.or_else(|| agreed(summaries.iter().filter_map(|summary| summary.decimal)));
        if let Some(order) = agreed(summaries.iter().flat_map(|summary| &summary.day_orders)) {
            options.times = options.times.or_in_order(*order);
        }
        options
    }

    fn dataset(&self) -> Result<Dataset, Diagnostic> {
        let year = self.options.year.unwrap_or(Calendar::USUAL_YEAR);
        let mut findings = self.read_all(year)?;
        let later = findings.iter().find_map(|finding| finding.calendar.years_to_real_leap_day());
        if let Some(later) = later.filter(|_| self.options.year.is_none()) {
            findings = self.read_all(year + later)?;
        }
        findings.sort_by_key(|finding| finding.index);
        self.join(findings)
    }

    /// Surveys every file. The first time that is written without a year is taken to be in `year`.
    fn read_all(&self, year: i16) -> Result<Vec<Finding>, Diagnostic> {
        let full_name = |entry: &Entry<'_>| entry.path.join(entry.input.member().unwrap_or_default());
        let names: Vec<String> = self
            .entries
            .iter()
            .map(|entry| full_name(entry).to_string_lossy().trim_end_matches(['/', '\\']).to_owned())
            .collect();
        let series = years::series(names.iter().map(String::as_str));
        let mut read = series.iter().map(|files| self.read_series(files, year)).collect::<Result<Vec<_>, _>>()?;
        if let Some(first) = years::new_year_before(read.iter().filter_map(|series| yearless_span(series)).collect()) {
            for (files, read) in series.iter().zip(&mut read) {
                if yearless_span(read).is_some_and(|(earliest, _)| earliest < first) {
                    *read = self.read_series(files, year + 1)?;
                }
            }
        }
        Ok(read.into_iter().flatten().collect())
    }

    fn read_series(&self, files: &[usize], year: i16) -> Result<Vec<Finding>, Diagnostic> {
        let mut calendar = Calendar::starting_in(year);
        let read = |index: &usize| {
            let finding = self.read(*index, calendar).map_err(|remark| self.entries[*index].place(remark))?;
            calendar = finding.calendar;
            Ok(finding)
        };
        files.iter().map(read).collect()
    }

    fn read(&self, index: usize, calendar: Calendar) -> Result<Finding, Diagnostic> {
        let Entry { path, name, input, .. } = &self.entries[index];
        let options = &ReadOptions { labels: labels::of_file(name, self.options, |_| false), ..self.options.clone() };
        let layout = Layout::of_file(input, options)?;
        let warnings = layout.warnings.clone();
        let file = DataFile {
            path: path.to_path_buf(),
            name: name.clone(),
            input: input.clone(),
            size: input.size()?,
            timing: Timing::of(&layout, options),
            layout,
            calendar,
            summary: None,
            guess: None,
            marks: Vec::new(),
            surveyed_types: Default::default(),
            labels: Vec::new(),
        };
        let mut finding =
            Finding { index, file, fields: Vec::new(), is_open: self.depth == Depth::Head, warnings, calendar };
        let file = &mut finding.file;
        // The columns of a table with directives change whenever its writer is set up anew.
        let has_directives = file.layout.frame().is_some_and(|frame| frame.has_directives);
        if self.depth == Depth::Head && !has_directives {
            finding.fields = self.fields_of_head(file)?;
            return Ok(finding);
        }
        let most_bytes = sample_bytes(&file.layout, file.size).filter(|_| self.depth == Depth::Sample);
        let mut survey = Survey::of(input, &mut file.layout, options, calendar, most_bytes, self.pool)?;
        if let Some(lines) = survey.sampled_lines {
            let needs_others = self.entries.len() > 1 && survey.summary.has_open_times;
            let guess = Guess::of(&survey, lines, &file.layout, options).filter(|_| !needs_others);
            file.guess = Some(Arc::new(guess.ok_or_else(|| Diagnostic::new("path", "its start tells too little"))?));
        }
        (finding.fields, file.marks) = survey.fields(&file.layout, options)?;
        if let Some(Form::Bytes | Form::Avro(_) | Form::Protobuf(_)) =
            file.layout.splitter.as_ref().map(|own| &own.form)
        {
            // These were surveyed as JSON, which has fewer types than they do.
            for known in options.known_fields() {
                finding
                    .fields
                    .iter_mut()
                    .filter(|found| found.name == known.name)
                    .for_each(|found| found.ty = Some(known.ty));
            }
        }
        let cell_types = finding.fields.iter().filter_map(|found| Some((found.name.clone(), found.cell_type?)));
        file.surveyed_types = cell_types.collect();
        file.timing = survey.timing;
        file.summary = file.guess.is_none().then_some(survey.summary);
        finding.warnings.append(&mut survey.warnings);
        finding.is_open |= survey.tallies.has_unlisted;
        finding.calendar = survey.calendar;
        Ok(finding)
    }

    /// A table's undeclared columns have no known type, so each of their cells is typed by itself.
    fn fields_of_head(&self, file: &mut DataFile) -> Result<Vec<Found>, Diagnostic> {
        let fields: Vec<Found> = match &file.layout.body {
            Body::Cells(table) => table.headings.iter().map(|heading| Found::new(&heading.name, heading.ty)).collect(),
            Body::Columns(fields) => fields.iter().map(|field| Found::new(&field.name, Some(field.ty))).collect(),
            _ => Vec::new(),
        };
        if !fields.is_empty() {
            check_time_names(&file.timing, &Tallies::of_layout(&file.layout))?;
        }
        file.marks = vec![self.options.decimal.unwrap_or_default(); fields.len()];
        Ok(fields)
    }

    /// Combines the findings about all the files into one dataset with one schema.
    fn join(&self, findings: Vec<Finding>) -> Result<Dataset, Diagnostic> {
        let mut fields = IndexMap::<String, Found>::new();
        let mut warnings = Vec::<Diagnostic>::new();
        let mut add = |found: Found| match fields.get_mut(&found.name) {
            Some(known) => known.join(found),
            None => drop(fields.insert(found.name.clone(), found)),
        };
        let is_known = findings.iter().any(|finding| !finding.fields.is_empty());
        let open = !is_known || findings.iter().any(|finding| finding.is_open);
        let mut files: Vec<(DataFile, Labels)> = Vec::new();
        for (mut finding, entry) in findings.into_iter().zip(&self.entries) {
            let labels =
                labels::of_file(&entry.name, self.options, |key| finding.fields.iter().any(|own| own.name == key));
            finding.fields.into_iter().filter(|found| !labels.contains_key(&found.name)).for_each(&mut add);
            // Files that are read together tend to share their oddities.
            finding.warnings.retain(|new| !warnings.iter().any(|known| known.setting == new.setting));
            warnings.extend(finding.warnings.into_iter().map(|remark| entry.place(remark)));
            files.push((finding.file, labels));
        }
        labels::fields(files.iter().map(|(_, labels)| labels), self.options).into_iter().for_each(add);
        for declared in &self.options.fields {
            if is_known && !fields.contains_key(&declared.name) {
                let help = did_you_mean(&declared.name, fields.keys().map(String::as_str));
                warnings.push(
                    Diagnostic::new("fields", format!("no record has a field `{}`", declared.name)).with_help(help),
                );
            }
            let found = fields.entry(declared.name.clone()).or_insert_with(|| Found::new(&declared.name, None));
            found.ty = Some(declared.ty);
            found.members.retain(|_| declared.ty == Type::Json);
        }
        let schema = Schema { open, ..Schema::closed(fields.into_values().map(Found::into_field).collect()) };
        let times = files.first().map_or(&self.options.times, |(file, _)| &file.timing.reader);
        let schema = Arc::new(schema.with_times_read_by(times));
        let labelled = |((file, labels), entry): ((DataFile, Labels), &Entry<'_>)| {
            let labels = labels::values(&labels, &schema, &file).map_err(|remark| entry.place(remark))?;
            Ok(DataFile { labels, ..file })
        };
        let files = files.into_iter().zip(&self.entries).map(labelled).collect::<Result<_, Diagnostic>>()?;
        Ok(Dataset { schema, files, warnings })
    }
}
