//! The `lookup` kind: its settings, and how its table is read and matched to the events.

mod index;
mod ranges;
mod remote;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
mod tests;

use std::{fs::File, io::Read, path::Path, sync::Arc};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Column, Field, GroupKey, KeyIndex, Type},
    expr::EventExpr,
    fault::did_you_mean,
};
use weir_formats::{DecimalMark, Diagnostic, Format, ReadOptions};
use weir_node::{
    Behaviour, Build, Category, Kind, Location, LookupTable, MAIN, Takes,
    setting::{FieldName, FilePath, scalar_text},
};

use self::{
    index::{AddedColumns, Criterion, Enrichment},
    ranges::{Range, Ranges},
    remote::Remote,
};

const REST: &str = "rest";

/// Adds the columns of a table's matching row to each event.
///
/// The table is read when the pipeline starts, from a file or a database. An event comes out once for each row that matches.
#[derive(Deserialize, JsonSchema)]
pub struct Lookup {
    /// The table: a file in any format that a source reads, or a SQLite database. It may be at an `s3://` path.
    #[schemars(title = "Table file")]
    path: Option<FilePath>,
    /// Which field of the event must equal which column of the table, as in `{sensor: id}`.
    #[serde(rename = "match", default)]
    #[schemars(title = "Match on")]
    pairs: IndexMap<String, ColumnName>,
    /// Which field must lie in which column's network, as in `{ip: network}`, or from one column's value up to but not
    /// including another's, as in `{price: [low, high]}`. Of the networks that hold it, the narrowest counts.
    #[serde(default)]
    #[schemars(title = "Match within")]
    within: IndexMap<String, Vec<ColumnName>>,
    /// Which field must lie between two columns' values, both included, as in `{port: [first, last]}`.
    #[serde(default)]
    #[schemars(title = "Match between")]
    between: IndexMap<String, Vec<ColumnName>>,
    /// What becomes of an event that matches no row.
    #[serde(rename = "type", default)]
    #[schemars(title = "Without a match")]
    style: Style,
    /// The table or view of a database, or the sheet of a workbook, if there are several.
    #[schemars(title = "Table or sheet")]
    table: Option<String>,
    /// How a file is written. By default it is detected from the content.
    #[schemars(extend("x-group" = "Format details"))]
    format: Option<Format>,
    /// The types of a file's columns, which are otherwise inferred.
    #[serde(default)]
    #[schemars(title = "Column types", extend("x-group" = "Format details"))]
    fields: IndexMap<String, Type>,
    /// The mark before the decimals of a file's numbers, where detection isn't enough.
    #[schemars(title = "Decimal mark", extend("x-group" = "Format details"))]
    decimal: Option<DecimalMark>,
    #[serde(flatten)]
    remote: Remote,
    #[serde(flatten)]
    s3: crate::s3::Settings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct ColumnName(
    #[serde(deserialize_with = "scalar_text")]
    #[schemars(with = "String")]
    String,
);

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Style {
    /// It passes, with nulls in the added fields.
    #[default]
    Left,
    /// It leaves by the port `rest`.
    Inner,
}

struct Table {
    fields: Vec<Field>,
    columns: Vec<Column>,
    warnings: Vec<Diagnostic>,
}

impl Table {
    fn column(&self, name: &str, at: impl Into<weir_node::At>, cx: &mut Build<'_>) -> Option<&Column> {
        if self.index_of(name).is_none() {
            let names: Vec<&str> = self.fields.iter().map(|field| field.name.as_str()).collect();
            let help = did_you_mean(name, names.iter().copied());
            cx.error(at, format!("the table has no column `{name}`"))
                .help(help.or_else(|| (!names.is_empty()).then(|| format!("its columns are {}", names.join(", ")))));
        }
        self.index_of(name).map(|index| &self.columns[index])
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }
}

impl Kind for Lookup {
    const NAME: &'static str = "lookup";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "book-open";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Combine;
    const SEARCH_WORDS: &'static str = "enrich reference table database cidr range interval";
    const TAKES: Takes = Takes::One;
    const LOOKS_UP_ROWS: bool = true;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, REST];
    const EXAMPLE: &'static str = "with_team: {kind: lookup, from: events, path: users.csv, match: {user: user}}\n";

    fn summary(&self) -> String {
        let table = self.path.as_deref().or(self.table.as_deref()).unwrap_or("?");
        format!(
            "{} in {table}",
            self.pairs
                .keys()
                .chain(self.within.keys())
                .chain(self.between.keys())
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let rest = cx.output_extending(REST, &[]);
        if self.pairs.is_empty() && self.within.is_empty() && self.between.is_empty() {
            cx.error("match", "`match` needs at least one field and its column, as in `{sensor: id}`");
            return None;
        }
        let field = |name: &String| cx.field(("match", name), &FieldName(name.clone()), cx.input());
        let fields: Vec<Option<EventExpr>> = self.pairs.keys().map(field).collect();
        let (name, table) = match &self.path {
            Some(path) if let Some(place) = self.s3.place(cx, path)? => {
                let shown = place.shown.clone();
                let refresh = self.remote.refresh_of_object(cx)?;
                let Some(path) = cx.fetched(move || place.read(), refresh) else { return Some(remote::unfetched(cx)) };
                (shown.clone(), self.load(&Location { path, shown, is_secret: false }, &fields, cx)?)
            }
            Some(path) => {
                self.remote.refuse_all(cx);
                let location = cx.path("path", path)?;
                cx.reads_file(location.path.clone());
                (location.shown.clone(), self.load(&location, &fields, cx)?)
            }
            None => match self.remote.fetch(self.table.as_deref(), self.file_settings(), cx)? {
                (name, Some(table)) => (name, table),
                (_, None) => return Some(remote::unfetched(cx)),
            },
        };

        let is_added = |(field, _): &(&Field, &Column)| self.pairs.values().all(|name| name.0 != field.name);
        let (added_fields, added): (Vec<Field>, _) =
            table.fields.iter().zip(&table.columns).filter(is_added).map(|(a, b)| (a.clone(), b.clone())).unzip();
        let enriched = cx.output_extending(MAIN, &added_fields);
        for Field { name, .. } in &added_fields {
            if cx.input().index_of(name).is_some() {
                cx.warning("path", format!("the table's column `{name}` replaces the event's field of that name"))
                    .help("to keep both, copy the field with a `map` node first".to_owned());
            }
        }
        let matched =
            self.pairs.iter().zip(fields).map(|((name, column), field)| criterion(name, field, &column.0, &table, cx));
        let (criteria, keys): (Vec<_>, Vec<Column>) = matched.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
        let len = table.columns.first().map_or(0, Column::len);
        let index =
            if keys.is_empty() { KeyIndex::of(&[Column::nulls(Type::Int, 0)], 0) } else { KeyIndex::of(&keys, len) };
        let groups = || if keys.is_empty() { vec![0; len] } else { index.first_rows(&keys, len) };
        let ranges = Some(self.ranges(&table, cx)?)
            .filter(|ranges| !ranges.is_empty())
            .map(|ranges| Ranges::new(ranges, &groups()));
        if let Some(row) = index.first_repeat().filter(|_| ranges.is_none()) {
            let key = GroupKey::of(keys.iter().map(|column| column.get(row)));
            cx.warning("match", format!("more than one row has the key {key}, so its events come out more than once"));
        }
        let keeps_unmatched = self.style == Style::Left;
        let rows = LookupTable { keys, fields: added_fields, added };
        let added = Arc::new(AddedColumns(rows.added.clone()));
        Some(Behaviour::transform(Enrichment {
            table: name,
            criteria,
            index,
            ranges,
            added,
            rows,
            keeps_unmatched,
            enriched,
            rest,
        }))
    }
}

impl Lookup {
    fn ranges(&self, table: &Table, cx: &mut Build<'_>) -> Option<Vec<Range>> {
        let range = |(setting, (name, columns)): (&str, (&String, &Vec<ColumnName>))| {
            let field = cx.field((setting, name), &FieldName(name.clone()), cx.input())?;
            let found = columns
                .iter()
                .map(|column| table.column(&column.0, (setting, name), cx))
                .collect::<Option<Vec<_>>>()?;
            let range = match (&columns[..], &found[..]) {
                ([network], [column]) if setting == "within" => Range::of_networks(field, &network.0, column),
                ([first, last], [low, high]) => Range::of_intervals(
                    field,
                    format!("`{}` and `{}`", first.0, last.0),
                    [low, high],
                    setting == "between",
                ),
                _ => Err("name the two columns of an interval, as in `[low, high]`".to_owned()),
            };
            range.map_err(|why| cx.error((setting, name), why)).ok()
        };
        let entries = self
            .within
            .iter()
            .map(|entry| ("within", entry))
            .chain(self.between.iter().map(|entry| ("between", entry)));
        entries.map(range).collect()
    }

    fn load(&self, location: &Location, fields: &[Option<EventExpr>], cx: &mut Build<'_>) -> Option<Table> {
        let read = match is_sqlite_database(&location.path) {
            true => self.read_database(location, cx),
            false => self.read_file(location, fields, cx),
        };
        let place = |remark: &Diagnostic| match remark.setting {
            "sheet" => "table",
            own @ ("table" | "format" | "fields" | "decimal") => own,
            _ => "path",
        };
        let table = read
            .map_err(|fault| _ = cx.error(place(&fault), format!("{location}: {}", fault.message)).help(fault.help));
        let table = table.ok()?;
        for warning in &table.warnings {
            cx.warning(place(warning), format!("{location}: {}", warning.message)).help(warning.help.clone());
        }
        Some(table)
    }

    /// The settings that only a file has, and whether each is given.
    fn file_settings(&self) -> [(&'static str, bool); 3] {
        [("format", self.format.is_some()), ("fields", !self.fields.is_empty()), ("decimal", self.decimal.is_some())]
    }

    #[cfg(not(feature = "sqlite"))]
    fn read_database(&self, _: &Location, _: &mut Build<'_>) -> Result<Table, Diagnostic> {
        let help = Some(crate::connectors::how_to_enable("sqlite"));
        Err(Diagnostic { help, ..Diagnostic::new("path", "this build of Weir cannot read a SQLite database") })
    }

    #[cfg(feature = "sqlite")]
    fn read_database(&self, location: &Location, cx: &mut Build<'_>) -> Result<Table, Diagnostic> {
        let database = location.path.clone();
        cx.reads_table(weir_node::TableRead { database, table: self.table.clone(), extract: sqlite::extract });
        if let Some((setting, _)) = self.file_settings().into_iter().find(|(_, is_given)| *is_given) {
            return Err(Diagnostic::new(setting, format!("`{setting}` does not apply to a SQLite database")));
        }
        let (fields, columns) = sqlite::read(&location.path, self.table.as_deref()).map_err(|why| why.0)?;
        Ok(Table { fields, columns, warnings: Vec::new() })
    }

    fn read_file(
        &self,
        location: &Location,
        fields: &[Option<EventExpr>],
        cx: &Build<'_>,
    ) -> Result<Table, Diagnostic> {
        // The copy of an object has no ending of its own to tell a table by.
        let is_csv =
            [".csv", ".tsv"].iter().any(|ending| weir_formats::unpacked_name(&location.shown).ends_with(ending));
        let mut options = ReadOptions {
            format: self.format.or((is_csv && location.shown.starts_with(crate::s3::SCHEME)).then_some(Format::Csv)),
            decimal: self.decimal,
            sheet: self.table.clone(),
            fields: self.fields.iter().map(|(name, ty)| Field::new(name, *ty)).collect(),
            ..ReadOptions::default()
        };
        let read = |options: &ReadOptions| weir_formats::read_table(&location.path, options, cx.pool()).map(gathered);
        let table = read(&options)?;
        // A column that is matched with text is wanted as it was written, not as the number or time that it looked like.
        let of_text = self.pairs.values().zip(fields);
        let of_text = of_text.filter(|(_, field)| field.as_ref().is_some_and(|field| field.ty() == Type::String));
        let guessed = of_text.filter_map(|(name, _)| Some(&table.fields[table.index_of(&name.0)?]));
        let guessed = guessed.filter(|column| column.ty != Type::String && !self.fields.contains_key(&column.name));
        options.fields.extend(guessed.map(|column| Field::new(&column.name, Type::String)));
        Ok(if options.fields.len() > self.fields.len() { read(&options).unwrap_or(table) } else { table })
    }
}

fn is_sqlite_database(path: &Path) -> bool {
    let mut header = [0; 16];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header == *b"SQLite format 3\0"
}

fn gathered(table: weir_formats::Table) -> Table {
    Table { fields: table.schema.fields.clone(), columns: table.columns, warnings: table.warnings }
}

/// One entry of `match`, and the table's side of it.
fn criterion(
    name: &str,
    field: Option<EventExpr>,
    column_name: &str,
    table: &Table,
    cx: &mut Build<'_>,
) -> Option<(Criterion, Column)> {
    let column = table.column(column_name, ("match", name), cx)?;
    if column.values().take(1).any(|value| value.as_str().is_some_and(|text| text.parse::<ipnet::IpNet>().is_ok()))
        && !name.contains(column_name)
    {
        cx.warning(("match", name), format!("`{column_name}` holds networks, which `match` compares as text"))
            .help(format!("to find an address in them, write `within: {{{name}: {column_name}}}`"));
    }
    let field = field?;
    let types = [field.ty(), column.ty()];
    let are_alike = (types[0] == types[1] && types[0] != Type::Json) || types.iter().all(|ty| ty.is_number());
    if !are_alike && !types.iter().any(|ty| matches!(ty, Type::String | Type::Json)) {
        cx.error(("match", name), format!("`{name}` is {}, but the column `{column_name}` is {}", types[0], types[1]))
            .help("convert the field with a `map` node, or give the column's type in `fields`".to_owned());
        return None;
    }
    let criterion = Criterion { field, column_name: column_name.to_owned(), is_textual: !are_alike };
    let keys = criterion.comparable(column.clone());
    Some((criterion, keys))
}
