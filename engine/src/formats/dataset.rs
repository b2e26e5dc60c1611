//! One or more files, with all that must be known about them before a run.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use indexmap::IndexMap;

use super::{
    DecimalMark, Decoder, ReadOptions, Remark,
    layout::{Body, Layout},
    stamps::Timing,
    survey::{Summary, Survey, check_time_names},
    tally::{Found, Tallies},
};
use crate::{
    event::{Schema, Type, time_text::Calendar},
    fault::did_you_mean,
    pool::Pool,
};

/// How much of the files is read beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Just enough to detect their layout.
    Head,
    Whole,
}

pub struct Dataset {
    pub schema: Arc<Schema>,
    pub files: Vec<DataFile>,
    pub options: ReadOptions,
    pub warnings: Vec<Remark>,
}

pub struct DataFile {
    pub path: PathBuf,
    pub size: u64,
    pub layout: Layout,
    pub timing: Timing,
    /// As it stands before the file.
    pub calendar: Calendar,
    /// Known if the file was read whole.
    pub summary: Option<Summary>,
    pub(super) marks: Vec<DecimalMark>,
}

type Outcome = Result<Arc<Dataset>, Remark>;

/// The studio checks a pipeline on every edit. The most recently used come last.
static SURVEYED: Mutex<Vec<(String, Outcome)>> = Mutex::new(Vec::new());
const SURVEYS_KEPT: usize = 32;
/// Smaller files take no time to read, and can change within one tick of the file system's clock.
const SMALLEST_KEPT_BYTES: u64 = 256 << 10;

impl Dataset {
    pub fn of(paths: &[PathBuf], options: &ReadOptions, depth: Depth, pool: &Pool) -> Result<Arc<Dataset>, Remark> {
        let mut stamps = Vec::new();
        for (file, path) in paths.iter().enumerate() {
            stamps.push(size_and_age(path).map_err(|remark| Remark { file, ..remark })?);
        }
        let sizes: Vec<u64> = stamps.iter().map(|(size, _)| *size).collect();
        let read = || Dataset::read(paths, &sizes, options, depth, pool).map(Arc::new);
        if depth == Depth::Head || sizes.iter().sum::<u64>() < SMALLEST_KEPT_BYTES {
            return read();
        }
        let key = format!("{paths:?} {stamps:?} {options:?}");
        let surveyed = || SURVEYED.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = surveyed().iter().find(|(known, _)| *known == key).map(|(_, dataset)| dataset.clone());
        let dataset = kept.unwrap_or_else(read);
        // A file that couldn't be read may become readable without changing.
        if !dataset.as_ref().is_err_and(|remark| remark.setting == "path") {
            let mut surveyed = surveyed();
            surveyed.retain(|(known, _)| *known != key);
            surveyed.push((key, dataset.clone()));
            let surplus = surveyed.len().saturating_sub(SURVEYS_KEPT);
            surveyed.drain(..surplus);
        }
        dataset
    }

    fn read(
        paths: &[PathBuf],
        sizes: &[u64],
        options: &ReadOptions,
        depth: Depth,
        pool: &Pool,
    ) -> Result<Dataset, Remark> {
        let read_from = |calendar| {
            let mut reading = Reading {
                options,
                depth,
                pool,
                calendar,
                files: Vec::new(),
                fields: IndexMap::new(),
                is_open: depth == Depth::Head,
                warnings: Vec::new(),
            };
            for (file, (path, size)) in paths.iter().zip(sizes).enumerate() {
                reading.add(path, *size).map_err(|remark| Remark { file, ..remark })?;
            }
            Ok::<_, Remark>(reading)
        };
        let reading = read_from(options.year.map_or_else(Calendar::default, Calendar::starting_in))?;
        match reading.calendar.with_real_leap_day().filter(|_| options.year.is_none()) {
            Some(calendar) => Ok(read_from(calendar)?.finish()),
            None => Ok(reading.finish()),
        }
    }

    pub fn has_time(&self) -> bool {
        self.files.iter().any(|file| !file.timing.fields.is_empty())
    }

    pub fn decoder(&self, file: &DataFile) -> Decoder {
        Decoder::new(&file.layout, &file.marks, &self.schema, &file.timing, &self.options)
    }
}

fn size_and_age(path: &Path) -> Result<(u64, Option<std::time::SystemTime>), Remark> {
    let metadata = fs::metadata(path)?;
    let refuse = |what: &str, help: &str| Err(Remark::new("path", what).with_help(help.to_owned()));
    if metadata.is_dir() {
        refuse("this is a folder", "to read the files in it, end the path with `/*`")
    } else if !metadata.is_file() {
        refuse("this is a pipe or a device", "a `stdin` source reads a pipe")
    } else {
        Ok((metadata.len(), metadata.modified().ok()))
    }
}

/// A dataset in the making.
struct Reading<'a> {
    options: &'a ReadOptions,
    depth: Depth,
    pool: &'a Pool,
    calendar: Calendar,
    files: Vec<DataFile>,
    fields: IndexMap<String, Found>,
    is_open: bool,
    warnings: Vec<Remark>,
}

impl Reading<'_> {
    fn add(&mut self, path: &Path, size: u64) -> Result<(), Remark> {
        let layout = Layout::of_file(path, self.options)?;
        let mut warnings = layout.warnings.clone();
        let timing = Timing::of(&layout, self.options);
        let mut file = DataFile {
            path: path.to_owned(),
            size,
            layout,
            timing,
            calendar: self.calendar,
            summary: None,
            marks: Vec::new(),
        };
        let fields = if self.depth == Depth::Whole {
            let mut survey = Survey::of(path, &file.layout, self.options, self.calendar, self.pool)?;
            let fields;
            (fields, file.marks) = survey.fields(&file.layout, self.options)?;
            warnings.append(&mut survey.warnings);
            (self.calendar, self.is_open) = (survey.calendar, self.is_open || survey.tallies.has_unlisted);
            (file.timing, file.summary) = (survey.timing, Some(survey.summary));
            fields
        } else {
            self.fields_of_head(&mut file)?
        };
        for found in fields {
            match self.fields.get_mut(&found.name) {
                Some(known) => known.join(found),
                None => drop(self.fields.insert(found.name.clone(), found)),
            }
        }
        // Files that are read together tend to share their oddities.
        warnings.retain(|new| !self.warnings.iter().any(|known| known.setting == new.setting));
        self.warnings.extend(warnings.into_iter().map(|remark| Remark { file: self.files.len(), ..remark }));
        self.files.push(file);
        Ok(())
    }

    /// A table's undeclared columns have no known type, so each of their cells is typed by itself.
    fn fields_of_head(&self, file: &mut DataFile) -> Result<Vec<Found>, Remark> {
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

    fn finish(mut self) -> Dataset {
        let is_known = !self.fields.is_empty();
        for declared in &self.options.fields {
            if is_known && !self.fields.contains_key(&declared.name) {
                let help = did_you_mean(&declared.name, self.fields.keys().map(String::as_str));
                self.warnings
                    .push(Remark::new("fields", format!("no record has a field `{}`", declared.name)).with_help(help));
            }
            let found = self.fields.entry(declared.name.clone()).or_insert_with(|| Found::new(&declared.name, None));
            found.ty = Some(declared.ty);
            found.members.retain(|_| declared.ty == Type::Json);
        }
        let fields = self.fields.into_values().map(Found::into_field).collect();
        let schema = Arc::new(Schema { open: self.is_open || !is_known, ..Schema::closed(fields) });
        Dataset { schema, files: self.files, options: self.options.clone(), warnings: self.warnings }
    }
}
