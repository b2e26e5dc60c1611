//! Reads rule files into the tests and correlations that a node runs. A mistake costs only the rule that has it.

mod condition;
mod correlation;
mod detection;
mod documents;
mod modifiers;
mod numbers;
mod regexes;
mod values;

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use weir_core::{
    event::{Value, json},
    fault::{TextError, did_you_mean},
    yaml::Yaml,
};
use weir_node::{At, Build, Location, setting::FieldName};

pub use self::numbers::{compare, number, plain_number};
use self::{detection::Compiler, documents::Document};
use super::{
    correlation::Correlation,
    matching::{Catalog, Label, Matcher, Sign, Test},
    sources::{LogSource, SourceName, Text},
};

/// What a node's settings say about its events.
pub struct Environment {
    pub sources: Vec<LogSource>,
    pub fields: IndexMap<String, Vec<FieldName>>,
    pub placeholders: IndexMap<String, Vec<Text>>,
}

impl Environment {
    /// The names in an event of a log source, or of none, of a field that rules name.
    pub fn names_of(&self, field: &str, source: Option<usize>) -> Vec<String> {
        let mapped = source.and_then(|source| self.sources[source].fields.get(field)).or(self.fields.get(field));
        let mapped = mapped.filter(|names| !names.is_empty());
        mapped.map_or_else(|| vec![field.to_owned()], |names| names.iter().map(|name| name.0.clone()).collect())
    }
}

pub struct Rule {
    pub id: Option<String>,
    name: Option<String>,
    pub title: String,
    pub level: Option<String>,
    pub tags: Value<'static>,
    /// Its file and line.
    pub place: String,
    /// The node's log sources that it is meant for.
    pub sources: Vec<usize>,
    pub correlation: Option<Correlation>,
    /// The correlations that follow its hits, each with which of that one's rules it is.
    pub followers: Vec<(usize, usize)>,
    /// Whether a correlation that follows it asks for its hits to be results too.
    is_generated: bool,
}

impl Rule {
    fn read(document: &Document) -> Result<Rule, TextError> {
        let yaml = &document.yaml;
        let text = |key| optional(yaml, key).map(|value| scalar(value).map(|text| text.trim().to_owned())).transpose();
        let tags = optional(yaml, "tags").map_or(&[][..], Yaml::items).iter().filter_map(Yaml::text);
        Ok(Rule {
            id: text("id")?,
            name: text("name")?,
            title: scalar(required(yaml, "title")?)?.trim().to_owned(),
            level: text("level")?,
            tags: json::list_of(tags.map(Value::from)),
            place: document.place(yaml.span.start),
            sources: Vec::new(),
            correlation: None,
            followers: Vec::new(),
            is_generated: false,
        })
    }

    /// What its counts are kept under, so that they outlast changes to the folder.
    pub fn identity(&self) -> &str {
        self.id.as_ref().or(self.name.as_ref()).unwrap_or(&self.title)
    }

    fn references(&self) -> impl Iterator<Item = &String> {
        self.id.iter().chain(self.name.iter().filter(|name| Some(*name) != self.id.as_ref()))
    }

    pub fn gives_results(&self) -> bool {
        self.followers.is_empty() || self.is_generated
    }
}

fn mistake(at: &Yaml, message: impl Into<String>) -> TextError {
    TextError::new(at.span.clone(), message)
}

/// Typing a scalar runs a parser of its own, which is slow enough to show over a whole collection.
pub fn is_null(value: &Yaml) -> bool {
    value.text().is_some_and(|text| text.len() <= "null".len()) && value.is_null()
}

fn optional<'y>(map: &'y Yaml, key: &str) -> Option<&'y Yaml> {
    map.get(key).filter(|value| !is_null(value))
}

fn required<'y>(map: &'y Yaml, key: &str) -> Result<&'y Yaml, TextError> {
    optional(map, key).ok_or_else(|| mistake(map, format!("`{key}` is missing")))
}

fn scalar(value: &Yaml) -> Result<&str, TextError> {
    value.text().ok_or_else(|| mistake(value, "expected one value, not a list or a map"))
}

/// One text, or a list of them.
fn texts(value: &Yaml) -> Result<Vec<String>, TextError> {
    value.items().iter().map(|item| scalar(item).map(str::to_owned)).collect()
}

pub struct Library {
    /// The detection rules, in the order of the matcher's tests, and then each correlation after the rules that it follows.
    pub rules: Vec<Rule>,
    pub matcher: Matcher,
}

impl Library {
    pub fn read(cx: &mut Build<'_>, location: &Location, environment: &Environment) -> Option<Library> {
        let documents = documents::read(cx, location)?;
        let (correlations, others): (Vec<_>, Vec<_>) =
            documents.iter().partition(|one| one.yaml.get("correlation").is_some());
        let (filters, detections): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|one| one.yaml.get("filter").is_some() && one.yaml.get("detection").is_none());
        let mut loader = Loader {
            cx,
            environment,
            catalog: Catalog::default(),
            rules: Vec::new(),
            tests: Vec::new(),
            filters: Vec::new(),
            foreign: BTreeSet::new(),
        };
        filters
            .into_iter()
            .for_each(|document| _ = loader.add_filter(document).map_err(|error| document.report(loader.cx, error)));
        for document in &detections {
            _ = loader.add_detection(document).map_err(|error| document.report(loader.cx, error));
        }
        loader.add_correlations(correlations);
        loader.warn_of_mixed_products(&detections);
        loader.warn_of_unknown_references();
        loader.warn_of_shared_names();
        loader.warn_of_unknown_fields();
        let Loader { catalog, rules, tests, foreign, .. } = loader;
        if rules.is_empty() {
            let cause = if foreign.is_empty() { "that can be run" } else { "for these `logsources`" };
            cx.error("rules", format!("{location} has no detection rule {cause}"));
            return None;
        }
        Some(Library { rules, matcher: Matcher::new(catalog, tests) })
    }
}

/// A condition that is added to other rules.
struct Filter<'d> {
    title: String,
    source: SourceName,
    /// The ids and names of those rules; none for all of its log source.
    rules: Vec<String>,
    body: &'d Yaml,
}

struct Loader<'l, 'b> {
    cx: &'l mut Build<'b>,
    environment: &'l Environment,
    catalog: Catalog,
    rules: Vec<Rule>,
    tests: Vec<Test>,
    filters: Vec<Filter<'l>>,
    /// The ids, names and titles of the rules that are for none of the node's log sources.
    foreign: BTreeSet<String>,
}

impl<'l> Loader<'l, '_> {
    fn add_filter(&mut self, document: &'l Document) -> Result<(), TextError> {
        let body = required(&document.yaml, "filter")?;
        let mut rules = texts(required(body, "rules")?)?;
        rules.retain(|rule| !rule.eq_ignore_ascii_case("any"));
        // It is compiled for each of its rules, whose fields it shares. This only finds its mistakes.
        Compiler { catalog: &mut Catalog::default(), environment: self.environment, source: None }
            .detection(body, "rules")?;
        self.filters.push(Filter {
            title: Rule::read(document)?.title,
            source: SourceName::of_rule(&document.yaml),
            rules,
            body,
        });
        Ok(())
    }

    fn add_detection(&mut self, document: &Document) -> Result<(), TextError> {
        let mut rule = Rule::read(document)?;
        let detection = required(&document.yaml, "detection")?;
        let name = SourceName::of_rule(&document.yaml);
        let sources = &self.environment.sources;
        let is_meant =
            |source: &usize| sources[*source].name().includes(&name) || name.includes(&sources[*source].name());
        rule.sources = (0..sources.len()).filter(is_meant).collect();
        if rule.sources.is_empty() && !sources.is_empty() {
            self.foreign.extend(rule.references().chain([&rule.title]).cloned());
            return Ok(());
        }
        let applies = |filter: &&Filter<'_>| {
            filter.source.includes(&name)
                && (filter.rules.is_empty() || rule.references().any(|own| filter.rules.contains(own)))
        };
        let mut alternatives = Vec::new();
        for source in rule.sources.iter().copied().map(Some).chain(sources.is_empty().then_some(None)) {
            let is_of_source = |source: usize| {
                self.catalog.mark(Sign::Source(source)).labelled(Label::Source(sources[source].name().to_string()))
            };
            let mut parts = Vec::from_iter(source.map(is_of_source));
            let mut compiler = Compiler { catalog: &mut self.catalog, environment: self.environment, source };
            parts.push(compiler.detection(detection, "timeframe")?);
            for filter in self.filters.iter().filter(applies) {
                parts.push(
                    compiler
                        .detection(filter.body, "rules")?
                        .labelled(Label::Part(format!("the filter “{}”", filter.title))),
                );
            }
            alternatives.push(Test::All(parts));
        }
        self.tests.push(Test::Any(alternatives));
        self.rules.push(rule);
        Ok(())
    }

    /// Adds each correlation once the rules that it follows are there, which leaves out any that follow one another in a ring.
    fn add_correlations(&mut self, documents: Vec<&Document>) {
        let mut waiting = Vec::new();
        for document in documents {
            match Rule::read(document).and_then(|rule| Ok((rule, correlation::read(&document.yaml)?))) {
                Ok((rule, correlation)) => waiting.push((document, rule, correlation)),
                Err(error) => document.report(self.cx, error),
            }
        }
        let mut known = HashMap::<String, Vec<usize>>::new();
        let mut indexed = 0;
        loop {
            for (index, rule) in self.rules.iter().enumerate().skip(indexed) {
                rule.references().for_each(|reference| known.entry(reference.clone()).or_default().push(index));
            }
            indexed = self.rules.len();
            let is_there = |reference: &String| known.contains_key(reference) || self.foreign.contains(reference);
            let Some(at) = waiting.iter().position(|(.., correlation)| correlation.rules.iter().all(is_there)) else {
                break;
            };
            let (_, rule, correlation) = waiting.remove(at);
            self.add_correlation(rule, correlation, &known);
        }
        for (document, _, correlation) in waiting {
            let missing =
                correlation.rules.iter().find(|rule| !known.contains_key(*rule) && !self.foreign.contains(*rule));
            let body = document.yaml.get("correlation").unwrap_or(&document.yaml);
            let message =
                format!("no rule that can be run has the id or name `{}`", missing.map_or("", String::as_str));
            document.report(self.cx, mistake(body.get("rules").unwrap_or(body), message));
        }
    }

    fn add_correlation(&mut self, mut rule: Rule, mut correlation: Correlation, known: &HashMap<String, Vec<usize>>) {
        let followed =
            correlation.rules.iter().enumerate().filter_map(|(part, reference)| Some((part, known.get(reference)?)));
        let followed: Vec<(usize, usize)> =
            followed.flat_map(|(part, rules)| rules.iter().map(move |rule| (*rule, part))).collect();
        if followed.is_empty() {
            return self.foreign.extend(rule.references().cloned());
        }
        let index = self.rules.len();
        let mut longest_before = 0;
        for (own, part) in followed {
            let followed = &mut self.rules[own];
            followed.followers.push((index, part));
            followed.is_generated |= correlation.generates;
            longest_before = longest_before.max(followed.correlation.as_ref().map_or(0, |earlier| earlier.memory));
            // An alias may call a rule by its name, where the list of rules has its id.
            correlation.resolve_aliases(part, &followed.references().collect::<Vec<_>>());
        }
        correlation.memory =
            correlation.memory.saturating_add(longest_before).min(weir_core::event::time::MAX_DURATION);
        rule.correlation = Some(correlation);
        self.rules.push(rule);
    }

    /// A misspelt name in a filter or in `logsources` would otherwise change what is found without a word.
    fn warn_of_unknown_references(&mut self) {
        let is_known = |name: &&String| {
            self.foreign.contains(*name) || self.rules.iter().any(|rule| rule.references().any(|own| own == *name))
        };
        for filter in &self.filters {
            if let Some(missing) = filter.rules.iter().find(|name| !is_known(name)) {
                self.cx.warning(
                    "rules",
                    format!("the filter “{}” names `{missing}`, which is no rule's id or name", filter.title),
                );
            }
        }
        for (index, source) in self.environment.sources.iter().enumerate().filter(|_| !self.rules.is_empty()) {
            if self.rules.iter().all(|rule| !rule.sources.contains(&index)) {
                self.cx.warning(("logsources", index), format!("no rule is for {}", source.name()));
            }
        }
    }

    fn warn_of_shared_names(&mut self) {
        let mut places = HashMap::new();
        for (rule, name) in self.rules.iter().flat_map(|rule| rule.references().map(move |name| (rule, name))) {
            if let Some(other) = places.insert(name, &rule.place) {
                self.cx
                    .warning("rules", format!("the rules at {other} and {} are both called `{name}`", rule.place))
                    .help("a correlation or a filter that names it means both".to_owned());
            }
        }
    }

    fn warn_of_unknown_fields(&mut self) {
        let input = self.cx.input().clone();
        let of_sources = self.environment.sources.iter().enumerate();
        let of_sources = of_sources.map(|(index, source)| (At::from(("logsources", index)), &source.fields));
        for (at, mapping) in of_sources.chain([("fields".into(), &self.environment.fields)]) {
            for FieldName(name) in mapping.values().flatten() {
                let roots = name.match_indices('.').map(|(dot, _)| &name[..dot]);
                let is_listed = roots.chain([name.as_str()]).any(|root| input.index_of(root).is_some());
                let similar = did_you_mean(name, input.names());
                if !is_listed && (!input.open || similar.is_some()) {
                    self.cx.warning(at.clone(), format!("the events have no field `{name}`")).help(similar);
                }
            }
        }
    }

    fn warn_of_mixed_products(&mut self, detections: &[&Document]) {
        let product = |document: &&Document| SourceName::of_rule(&document.yaml).product().map(str::to_owned);
        let products: Vec<String> =
            detections.iter().filter_map(product).collect::<BTreeSet<_>>().into_iter().collect();
        if let ([first, second, ..], []) = (&products[..], &self.environment.sources[..]) {
            let message = format!(
                "the rules are for {} products, such as {first} and {second}, and each sees every event",
                products.len()
            );
            self.cx
                .warning("rules", message)
                .help(format!("say what the events are, as in `logsources: [{{product: {first}}}]`"));
        }
    }
}
