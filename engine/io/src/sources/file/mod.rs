//! The `file` source.

mod feed;
mod follow;
mod guessing;
mod objects;
mod paths;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc};

use glob::Pattern;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Micros, Value, json},
    fault::RunError,
};
use weir_formats::{Dataset, Depth, Diagnostic, ReadOptions, settle};
use weir_node::{
    At, AtEnd, Behaviour, Build, Category, Feed, Kind, Origin, Source, SourceContext, Takes, setting::FilePath,
};

use self::follow::{Follow, Start};
use super::ordering;
use crate::connectors::{Receiving, Setup};

/// Replays the events of a file, or of several, in time order.
///
/// It reads JSON, CSV, Parquet, Arrow, Avro, Excel, XML, logs and more, also compressed or in archives, and detects the format, the types and the
/// spelling of times. Events too far behind leave by `late`, and records that cannot be read by `errors`.
#[derive(Deserialize, JsonSchema)]
pub struct File {
    /// The file, or a pattern such as `logs/*.csv.gz`, whose files are merged by time. It may begin with `s3://`.
    #[schemars(title = "File")]
    path: FilePath,
    #[serde(flatten)]
    receiving: Receiving,
    /// For Excel: the sheet to read. By default the first that has the time field.
    #[schemars(extend("x-when" = {"format": ["xlsx"]}))]
    sheet: Option<String>,
    /// For a zip or tar archive: the files in it to read, as a pattern such as `*.csv`. By default all.
    #[schemars(title = "Files in an archive", extend("x-group" = "Format details"))]
    members: Option<String>,
    /// Keep reading as files grow, are rotated or appear. `path` may then be a folder too.
    #[serde(default)]
    #[schemars(title = "Follow as it grows")]
    follow: bool,
    /// With `follow`: where the first run starts. By default `earliest`.
    #[schemars(title = "Start from")]
    start: Option<Start>,
    /// Add the name of each event's file, under this name.
    #[schemars(title = "File name field", extend("x-group" = "Added fields"))]
    file_field: Option<String>,
    #[serde(flatten)]
    s3: crate::s3::Settings,
}

impl Kind for File {
    const NAME: &'static str = "file";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "file-text";
    const SEARCH_WORDS: &'static str = "csv json parquet excel log tail avro xml s3";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "orders: {kind: file, path: events.jsonl, time: ts}";

    fn may_be_live(settings: &serde_json::Value) -> bool {
        settings["follow"] == true
    }

    fn summary(&self) -> String {
        let name = self.path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or_default();
        self.receiving.reading.summary(format_args!("{}{name}", if self.follow { "Follow " } else { "" }))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let place = self.s3.place(cx, &self.path)?;
        let mut setup = Setup::new(cx);
        if self.follow && place.is_some() {
            return setup.refuse("follow", "objects at an `s3://` path are read once, and cannot be followed");
        }
        if self.follow {
            let follow = self.followed(&mut setup);
            return self.receiving.source(setup, follow);
        }
        setup.only_for("follow: true", self.receiving.live_settings());
        setup.only_for("follow: true", [("start", self.start.is_some())]);
        let options = self.receiving.reading.options(cx);
        let (paths, names) = match place {
            None => self.files_on_disk(cx)?,
            Some(place) => match objects::fetched(place, options.as_ref()?, cx)? {
                objects::Objects::Copied(paths, names) => (paths, names),
                objects::Objects::Unfetched(stand_in) => return Some(stand_in),
            },
        };
        let members = self.members(cx)?;
        let options = ReadOptions { sheet: self.sheet, members, file_field: self.file_field, ..options? };
        let slack = self.receiving.reading.slack();
        let is_declared = self.receiving.reading.fields.is_some() && slack.is_some();
        let surveyed = if cx.samples_files() { Depth::Sample } else { Depth::Whole };
        let depth = if is_declared { Depth::Head } else { surveyed };
        let name_of = |remark: &Diagnostic| match &remark.member {
            Some(member) => format!("{}/{member}", names[remark.file]),
            None => names[remark.file].clone(),
        };
        let dataset = match Dataset::named(&paths, &names, &options, depth, cx.pool()) {
            Ok(dataset) => dataset,
            Err(remark) => {
                let message = format!("cannot read {}: {}", name_of(&remark), remark.message);
                let choice =
                    remark.member.is_some().then(|| "`members` says which files of an archive are read".to_owned());
                cx.error(place_of(&remark, &options), message)
                    .help(remark.help.into_iter().chain(choice).reduce(|first, second| format!("{first}; {second}")));
                return None;
            }
        };
        for (setting, value) in dataset.files.iter().take(1).flat_map(|file| file.layout.as_settings()) {
            cx.imply(setting, value);
        }
        for remark in &dataset.warnings {
            let message = format!("in {}, {}", name_of(remark), remark.message);
            cx.warning(place_of(remark, &options), message).help(remark.help.clone());
        }
        if dataset.is_guessed() {
            cx.rests_on_sample();
        }
        if !dataset.has_time() {
            cx.lacks_event_time();
        }
        ordering::declare_ports(cx, &dataset.schema);
        let names: Vec<String> = dataset.files.iter().map(|file| file.name.clone()).collect();
        let line_bits = OFFSET_BITS - names.len().next_power_of_two().ilog2();
        Some(Behaviour::source(FileSource(Arc::new(Files {
            dataset,
            names,
            slack,
            at_end: self.receiving.reading.at_end,
            line_bits,
        }))))
    }
}

impl File {
    /// Their paths, and what to call each.
    fn files_on_disk(&self, cx: &mut Build<'_>) -> Option<(Vec<PathBuf>, Vec<String>)> {
        let location = cx.path("path", &self.path)?;
        cx.reads_matches(paths::reach(&location, false));
        let (paths, names) = paths::expand(&location).map_err(|why| cx.error("path", why)).ok()?;
        paths.iter().for_each(|path| cx.reads_file(path.clone()));
        let is_partitioned = |pair: &[PathBuf]| {
            pair[0].iter().zip(&pair[1]).any(|(a, b)| a != b && a.as_encoded_bytes().contains(&b'='))
        };
        if location.is_secret && paths.windows(2).any(is_partitioned) {
            cx.warning(
                "path",
                "folders such as `site=north` give no fields, since a path from the environment is secret",
            )
            .help("give the path as a parameter".to_owned());
        }
        Some((paths, names))
    }

    /// `None` after an error.
    fn members(&self, cx: &mut Build<'_>) -> Option<Option<Pattern>> {
        let members = self.members.as_deref().map(Pattern::new).transpose();
        members.map_err(|error| cx.error("members", format!("this is not a pattern: {}", error.msg))).ok()
    }

    fn followed(&self, setup: &mut Setup<'_, '_>) -> Option<Follow> {
        let location = setup.path("path", &self.path)?;
        let (paths, _) = paths::matching(&location).map_or_else(|why| setup.refuse("path", why), Some)?;
        if !paths.iter().any(|path| path.exists()) {
            setup.cx.warning("path", format!("there is no {location} yet, so the run will wait for it"));
        }
        paths.into_iter().filter(|path| !path.is_dir()).for_each(|path| setup.cx.reads_file(path));
        setup.cx.reads_matches(paths::reach(&location, true));
        Some(Follow {
            location,
            own_files: setup.cx.own_files(),
            skips_old: self.start == Some(Start::Latest),
            file_field: self.file_field.clone(),
            sheet: self.sheet.clone(),
            members: self.members(setup.cx)?,
        })
    }
}

/// The setting to report a diagnostic at. If it is about a setting that the user left out, it goes to the setting that
/// led to it.
fn place_of(remark: &Diagnostic, options: &ReadOptions) -> At {
    At::from(match remark.setting {
        "time" | "time_format" if !options.time.is_empty() => "time",
        "format" if options.format.is_some() => "format",
        "sheet" if options.sheet.is_some() => "sheet",
        "members" if options.members.is_some() => "members",
        "encoding" if options.encoding.is_some() => "encoding",
        "header_line" if options.header_line.is_some() => "header_line",
        "fields" if !options.fields.is_empty() => "fields",
        _ => "path",
    })
}

const OFFSET_BITS: u32 = 48;

struct Files {
    dataset: Arc<Dataset>,
    /// The name to use for each file in messages.
    names: Vec<String>,
    slack: Option<Micros>,
    at_end: AtEnd,
    /// A key's offset is the file's index, followed by this many bits of line number.
    line_bits: u32,
}

struct FileSource(Arc<Files>);

impl Source for FileSource {
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        Ok(Box::new(feed::FileFeed::open(self.0.clone(), cx, saved)?))
    }

    fn at_end(&self) -> AtEnd {
        self.0.at_end
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.0.dataset)
    }

    fn time_span(&self) -> Option<(Micros, Micros)> {
        let spans = self.0.dataset.files.iter().filter_map(|file| file.summary.as_ref()?.span);
        spans.map(|span| (span.earliest, span.latest)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// A late event's key has the newest time seen, so its own is read from its fields again.
    fn lateness(&self, late: &Batch, row: usize) -> Option<Micros> {
        let file = self.0.dataset.files.get((late.keys()[row].offset() >> self.0.line_bits) as usize)?;
        let event = late.json(row);
        let part = |_, index: usize| {
            let name = &file.timing.fields[index];
            let nested = || name.split('.').try_fold(event.as_str(), json::member);
            json::member(&event, name).or_else(nested).map_or(Value::Null, json::value)
        };
        let mut stamps = file.timing.stamps(1, part, None);
        let mut calendar = file.calendar;
        calendar.pass(late.time(row));
        settle(&mut stamps.times, &stamps.open, &mut calendar, &file.timing.reader);
        Some(late.time(row) - self.0.slack? - stamps.times[0]).filter(|by| *by > 0 && stamps.failed.is_empty())
    }

    fn origin(&self, offset: u64) -> Origin {
        let Files { names, line_bits, .. } = &*self.0;
        Origin { file: names.get((offset >> line_bits) as usize).cloned(), line: offset & ((1 << line_bits) - 1) }
    }
}
