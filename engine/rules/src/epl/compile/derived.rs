//! The views that give statistics in place of events, such as `#uni(price)`.
//!
//! Each is a statement of its own, which inserts into a stream that then stands in the view's place.

use weir_core::expr::Ast;

use super::{Compiler, name_tree};
use crate::epl::syntax::{From, Heading, Insert, Item, Origin, Query, StreamSyntax, Streams, WindowSyntax};

/// A view's name, how many values it takes, and its columns in terms of those: `x` and `y`.
type Derived = (&'static str, usize, &'static [(&'static str, &'static str)]);

const VIEWS: [Derived; 5] = [
    ("size", 0, &[("size", "count(*)")]),
    (
        "uni",
        1,
        &[
            ("datapoints", "count(x)"),
            ("total", "coalesce(sum(x), 0.0)"),
            ("average", "avg(x)"),
            ("variance", "stddev(x) * stddev(x)"),
            ("stddev", "stddev(x)"),
            ("stddevpa", "coalesce(stddev(x), 0.0 * avg(x)) * Math.sqrt(1 - 1 / count(x))"),
        ],
    ),
    ("weighted_avg", 2, &[("average", "sum(x * y) / sum(y)")]),
    (
        "correl",
        2,
        &[(
            "correlation",
            "(sum(x * y) - sum(x) * avg(y)) / Math.sqrt((sum(x * x) - sum(x) * avg(x)) * (sum(y * y) - sum(y) * avg(y)))",
        )],
    ),
    (
        "linest",
        2,
        &[
            ("slope", "(sum(x * y) - sum(x) * avg(y)) / (sum(x * x) - sum(x) * avg(x))"),
            ("YIntercept", "avg(y) - avg(x) * (sum(x * y) - sum(x) * avg(y)) / (sum(x * x) - sum(x) * avg(x))"),
            ("XAverage", "avg(x)"),
            ("XStandardDeviationPop", "coalesce(stddev(x), 0.0 * avg(x)) * Math.sqrt(1 - 1 / count(x))"),
            ("XStandardDeviationSample", "stddev(x)"),
            ("XSum", "coalesce(sum(x), 0.0)"),
            ("XVariance", "stddev(x) * stddev(x)"),
            ("YAverage", "avg(y)"),
            ("YStandardDeviationPop", "coalesce(stddev(y), 0.0 * avg(y)) * Math.sqrt(1 - 1 / count(y))"),
            ("YStandardDeviationSample", "stddev(y)"),
            ("YSum", "coalesce(sum(y), 0.0)"),
            ("YVariance", "stddev(y) * stddev(y)"),
            ("dataPoints", "count(x)"),
            ("n", "count(x)"),
            ("sumX", "coalesce(sum(x), 0.0)"),
            ("sumXSq", "coalesce(sum(x * x), 0.0)"),
            ("sumXY", "coalesce(sum(x * y), 0.0)"),
            ("sumY", "coalesce(sum(y), 0.0)"),
            ("sumYSq", "coalesce(sum(y * y), 0.0)"),
        ],
    ),
];

impl Compiler {
    /// If a stream has such a view, adds the view's statement and makes the stream that statement's.
    pub(super) fn lower_derived_view(&mut self, stream: &mut StreamSyntax, label: &str) -> Option<()> {
        let derived =
            |(place, window): (usize, &WindowSyntax)| Some((place, VIEWS.iter().find(|view| view.0 == window.name)?));
        let Some((place, (name, count, columns))) = stream.windows.iter().enumerate().find_map(derived) else {
            return Some(());
        };
        let mut later = stream.windows.split_off(place);
        let view = later.remove(0);
        let range = &view.range;
        let Some((values, passed)) = view.arguments.split_at_checked(*count) else {
            return self.wrong_arguments(&view);
        };
        // A pair counts only if it has both values.
        let value = |own: usize| match values {
            [] => Ast::literal(1, range),
            [only] => Ast::template("own * 1.0", &[("own", only)], range),
            _ => Ast::template(
                "if(other is null, null, own * 1.0)",
                &[("own", &values[own]), ("other", &values[1 - own])],
                range,
            ),
        };
        let named = |value: Ast, name: &str| Item::Value(value, Some((name.to_owned(), range.clone())));
        let holes = [("x", &value(0)), ("y", &value(1))];
        let mut items: Vec<Item> =
            columns.iter().map(|(name, text)| named(Ast::template(text, &holes, range), name)).collect();
        let keys = stream.windows.first().filter(|first| first.name == "groupwin").map(|first| first.arguments.clone());
        stream.windows.pop_if(|last| last.name == "groupwin");
        let keys = keys.unwrap_or_default();
        items.extend(keys.iter().map(|key| named(key.clone(), key.source(&self.text))));
        for value in passed.iter().filter(|value| !keys.contains(value)) {
            let spelled = match (&stream.origin, value.as_name()) {
                (Origin::Stream { name, .. }, Some("*")) => {
                    let own = self.stream(name)?;
                    let names = self.catalog().declared_columns(own).into_iter().map(|column| column.field.name);
                    names.map(|name| (name_tree(name.as_str(), range), name)).collect()
                }
                _ => vec![(value.clone(), value.source(&self.text).to_owned())],
            };
            for (value, name) in spelled {
                if !items.iter().any(|item| matches!(item, Item::Value(_, Some((known, _))) if *known == name)) {
                    items.push(named(Ast::call("lastever", vec![value], range), &name));
                }
            }
        }
        let window = |name, arguments| WindowSyntax { name, arguments, range: range.clone() };
        let by_key = (!keys.is_empty())
            .then(|| window("groupwin", keys.iter().map(|key| name_tree(key.source(&self.text), range)).collect()));
        let source = StreamSyntax { is_unidirectional: false, recognize: None, ..stream.clone() };
        let mut own = self.add_view_statement(
            Query { items, group_by: keys.clone(), ..Query::of(From::only(source)) },
            (label, name),
        )?;
        if *name == "size" {
            own.windows = by_key.iter().cloned().chain([window("length", vec![Ast::literal(2, range)])]).collect();
            let condition = Some(Ast::template("size is distinct from prev(1, size)", &[], range));
            let changes = Query { items: vec![Item::Star(range.clone())], condition, ..Query::of(From::only(own)) };
            own = self.add_view_statement(changes, (label, "size's changes"))?;
        }
        if later.is_empty() && !stream.is_unidirectional {
            later = by_key.into_iter().chain([window("lastevent", Vec::new())]).collect();
        }
        *stream = StreamSyntax {
            origin: own.origin,
            windows: later,
            alias: stream.qualifier(),
            contained: Vec::new(),
            is_union: false,
            ..stream.clone()
        };
        self.lower_derived_view(stream, label)
    }

    /// Gives the stream into which the statement inserts.
    fn add_view_statement(&mut self, mut query: Query, (label, view): (&str, &str)) -> Option<StreamSyntax> {
        let source = &query.from.streams[0];
        let name = (format!("#{view} {}", self.catalog().plan.streams.len()), source.range.clone());
        query.insert = Some(Insert { stream: name.clone(), columns: Vec::new(), streams: Streams::ENTERING });
        self.add_statement(&query, &Heading::default(), format!("#{view} of {label}"), false)?;
        let mut catalog = self.catalog();
        let stream = catalog.position(&name.0)?;
        catalog.plan.streams[stream].is_local = true;
        Some(StreamSyntax::named(name))
    }
}
