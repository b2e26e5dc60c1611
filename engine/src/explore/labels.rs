//! Marks that say which alerts are right or wrong and when incidents were.

use std::path::Path;

use serde_json::{Value as Json, json};
use weir_core::{
    event::{
        Micros, json,
        time::{SECOND, format_duration, format_instant, parse_duration},
        time_text::parse_time,
    },
    fault::{RunError, TextError},
};

use super::{
    Alert, Replayable,
    replay::Branch,
    results::{AlertKey, has_key, leaves},
    score::Judge,
};
use crate::{
    document::{Yaml, parse},
    plan::read_text,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    Wrong,
    Incident,
}

impl Verdict {
    const ALL: [Verdict; 3] = [Verdict::Right, Verdict::Wrong, Verdict::Incident];

    /// The list under `labels` that has such marks.
    fn list(self) -> &'static str {
        ["right", "wrong", "incidents"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub verdict: Verdict,
    /// The node or port whose alerts it is about. Without one, it is about any.
    pub node: Option<String>,
    /// The first and the last instant of an incident. For an alert, both are its time.
    pub from: Micros,
    pub to: Micros,
    /// Another alert of the key that is nearer than this to the marked one is the same alert, as an edit has moved it.
    within: Micros,
    pub(super) key: AlertKey,
}

impl Label {
    pub fn incident(from: Micros, to: Micros) -> Label {
        Label { verdict: Verdict::Incident, node: None, from, to, within: 0, key: Vec::new() }
    }

    /// How far a time is from the mark, if it is near enough to count.
    pub(super) fn distance(&self, time: Micros) -> Option<u64> {
        match self.verdict {
            Verdict::Incident => (self.from..=self.to).contains(&time).then_some(0),
            _ => Some(time.abs_diff(self.from)).filter(|distance| *distance < self.within.max(1) as u64),
        }
    }

    /// Whether it marks this very alert.
    pub fn is_on(&self, alert: &Alert) -> bool {
        self.verdict != Verdict::Incident && self.from == alert.time && has_key(&leaves(&alert.json), &self.key)
    }

    pub fn describe(&self) -> String {
        let key: String = self.key.iter().take(3).map(|(name, value)| format!(", {name} {value}")).collect();
        let [from, to] = [self.from, self.to].map(format_instant);
        match self.verdict {
            Verdict::Right => format!("the right alert at {from}{key}"),
            Verdict::Wrong => format!("the wrong alert at {from}{key}"),
            Verdict::Incident => format!("the incident from {from} to {to}{key}"),
        }
    }

    fn to_json(&self) -> Json {
        let mut entry = self.node.as_ref().map_or(json!({}), |node| json!({"node": node}));
        if self.verdict == Verdict::Incident {
            entry["from"] = format_instant(self.from).into();
            entry["to"] = format_instant(self.to).into();
        } else {
            entry["at"] = format_instant(self.from).into();
            entry["within"] = format_duration(self.within).into();
        }
        for (name, value) in &self.key {
            entry["key"][name] = serde_json::from_str(&json::text_of(value)).unwrap_or_default();
        }
        entry
    }

    fn read(verdict: Verdict, entry: &Yaml) -> Result<Label, TextError> {
        let wrong = |at: &Yaml, why: String| TextError::new(at.span.clone(), why);
        let is_incident = verdict == Verdict::Incident;
        let known =
            if is_incident { ["from", "to", "key", "node", "note"] } else { ["at", "within", "key", "node", "note"] };
        if let Some(stray) = entry.entries().iter().find(|member| !known.contains(&member.key.as_str())) {
            return Err(TextError::new(
                stray.key_span.clone(),
                format!("a mark has no `{}`; it has: {}", stray.key, known.join(", ")),
            ));
        }
        let time = |name: &str, place: usize| {
            let written = if entry.is_map() { entry.get(name) } else { entry.items().get(place) };
            let written = written.ok_or_else(|| wrong(entry, format!("this mark needs `{name}`")))?;
            parse_time(written.text().unwrap_or_default()).map_err(|why| wrong(written, why))
        };
        let from = time(if is_incident { "from" } else { "at" }, 0)?;
        let to = if is_incident { time("to", 1)? } else { from };
        if to < from {
            return Err(wrong(entry, "this incident ends before it begins".to_owned()));
        }
        let length =
            |written: &Yaml| parse_duration(written.text().unwrap_or_default()).map_err(|why| wrong(written, why));
        let within = entry.get("within").map_or(Ok(if is_incident { 0 } else { SECOND }), length)?;
        if let Some(key) = entry.get("key").filter(|key| !key.is_map()) {
            return Err(wrong(key, "`key` must give fields and their values, as in {host: web1}".to_owned()));
        }
        let members = entry.get("key").map_or(&[][..], Yaml::entries).iter();
        let key =
            members.map(|member| (member.key.clone(), json::value(&member.value.to_json().to_string()).into_owned()));
        let node = entry.get("node").and_then(Yaml::text).map(str::to_owned);
        Ok(Label { verdict, node, from, to, within, key: key.collect() })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(pub Vec<Label>);

impl Labels {
    /// The marks under `labels` in a pipeline's text. `name` is the file's, for errors.
    pub fn of_pipeline(text: &str, name: &str) -> Result<Labels, RunError> {
        let tree = parse(text).0;
        tree.as_ref()
            .and_then(|tree| tree.get("labels"))
            .map_or(Ok(Labels::default()), |labels| Labels::read(labels, text, name))
    }

    /// The marks in a file: another pipeline, what would stand under its `labels`, or a bare list of incidents.
    pub fn load(path: &Path) -> Result<Labels, RunError> {
        let name = path.display().to_string();
        let text = read_text(path).map_err(|error| RunError::io(format_args!("read {name}"), &error))?;
        let tree = parse(&text).0.ok_or_else(|| RunError::new(format!("{name} is neither YAML nor JSON")))?;
        Labels::read(tree.get("labels").unwrap_or(&tree), &text, &name)
    }

    fn read(tree: &Yaml, text: &str, name: &str) -> Result<Labels, RunError> {
        let mut lists = if tree.is_map() { Vec::new() } else { vec![Ok((Verdict::Incident, tree))] };
        for entry in tree.entries() {
            let verdict = Verdict::ALL.into_iter().find(|verdict| verdict.list() == entry.key);
            let why = format!("labels have no `{}`; they have: right, wrong, incidents", entry.key);
            lists.push(
                verdict.map(|verdict| (verdict, &entry.value)).ok_or(TextError::new(entry.key_span.clone(), why)),
            );
        }
        let read = || {
            let lists: Vec<(Verdict, &Yaml)> = lists.into_iter().collect::<Result<_, _>>()?;
            let entries =
                lists.into_iter().flat_map(|(verdict, list)| list.items().iter().map(move |entry| (verdict, entry)));
            entries.map(|(verdict, entry)| Label::read(verdict, entry)).collect::<Result<Vec<_>, TextError>>()
        };
        read().map(Labels).map_err(|error| {
            let line = 1 + text.bytes().take(error.range.start).filter(|byte| *byte == b'\n').count();
            RunError::new(format!("{name}, line {line}: {}", error.message))
        })
    }

    /// Adds a mark to a pipeline's file.
    pub fn add(file: &mut Json, label: &Label) {
        if !file["labels"].is_object() {
            file["labels"] =
                if file["labels"].is_null() { json!({}) } else { json!({"incidents": file["labels"].take()}) };
        }
        match &mut file["labels"][label.verdict.list()] {
            Json::Array(list) => list.push(label.to_json()),
            Json::Null => file["labels"][label.verdict.list()] = json!([label.to_json()]),
            only => *only = json!([only.take(), label.to_json()]),
        }
    }

    /// Removes one of these marks, by its place among them, from the pipeline's file that they were read from.
    pub fn remove(&self, file: &mut Json, place: usize) {
        let verdict = self.0[place].verdict;
        let index = self.0[..place].iter().filter(|label| label.verdict == verdict).count();
        let Some(labels) = file.get_mut("labels") else { return };
        let is_bare = !labels.is_object();
        match if is_bare { Some(&mut *labels) } else { labels.get_mut(verdict.list()) } {
            Some(Json::Array(list)) if list.len() > 1 && index < list.len() => drop(list.remove(index)),
            _ if is_bare => *labels = json!({}),
            _ => drop(labels.as_object_mut().map(|lists| lists.shift_remove(verdict.list()))),
        }
        if *labels == json!({}) {
            file.as_object_mut().map(|file| file.shift_remove("labels"));
        }
    }

    /// Follows a node that has been renamed in a pipeline's file.
    pub fn rename_node(file: &mut Json, old: &str, new: &str) {
        let lists =
            file.get_mut("labels").and_then(Json::as_object_mut).into_iter().flat_map(|lists| lists.values_mut());
        for node in lists.filter_map(Json::as_array_mut).flatten().filter_map(|label| label.get_mut("node")) {
            if let Some(port) = node
                .as_str()
                .and_then(|name| name.strip_prefix(old))
                .filter(|port| port.is_empty() || port.starts_with('.'))
            {
                *node = format!("{new}{port}").into();
            }
        }
    }
}

impl Replayable {
    /// The marks that the pipeline's own file has.
    pub fn labels(&self) -> Result<Labels, RunError> {
        let name =
            self.pipeline.options.path.as_ref().map_or("the pipeline".to_owned(), |path| path.display().to_string());
        Labels::of_pipeline(self.document.text(), &name)
    }

    /// A mark on one of a node's alerts.
    pub fn label(&self, port: &str, alert: &Alert, verdict: Verdict) -> Result<Label, RunError> {
        let branch = Branch::of(&self.pipeline, port)?;
        let within = self.reach(port, &branch);
        Ok(Label {
            verdict,
            node: Some(port.to_owned()),
            from: alert.time,
            to: alert.time,
            within,
            key: branch.key_of(&alert.json),
        })
    }

    /// The marks that are about a node: those that name it, a node before or after it, or none.
    pub fn labels_about(&self, port: &str, labels: &Labels) -> Labels {
        let leads_to =
            |from: &str, to: &str| self.lineage(to).iter().any(|node| from.split('.').next() == Some(&node.id));
        let applies = |label: &&Label| label.node.as_ref().is_none_or(|own| leads_to(own, port) || leads_to(port, own));
        Labels(labels.0.iter().filter(applies).cloned().collect())
    }

    /// For each mark, what is amiss, if anything. One that names no node is about all of the pipeline's results.
    pub fn check_labels(&self, labels: &Labels) -> Result<Vec<Option<String>>, RunError> {
        let is_chart = |name: &str| {
            self.lineage(name)
                .first()
                .and_then(|node| node.kind)
                .is_some_and(|kind| kind.writes_to == Some(weir_node::WritesTo::Picture))
        };
        let ends: Vec<String> = crate::suite::End::all(&self.pipeline)
            .into_iter()
            .map(|end| end.name)
            .filter(|name| !is_chart(name))
            .collect();
        let ports_of = |label: &Label| label.node.clone().map_or(ends.clone(), |node| vec![node]);
        let ports: std::collections::BTreeSet<String> = labels.0.iter().flat_map(ports_of).collect();
        let mut alerted = vec![false; labels.0.len()];
        for port in ports {
            let places: Vec<usize> =
                (0..labels.0.len()).filter(|place| ports_of(&labels.0[*place]).contains(&port)).collect();
            let own = Labels(places.iter().map(|place| labels.0[*place].clone()).collect());
            let judge = |this: &Replayable| {
                Ok(this.gather_one(Branch::of(&this.pipeline, &port)?, || Judge::new(&own), Judge::see)?.1.firsts)
            };
            places.into_iter().zip(self.ask(judge)?).for_each(|(place, first)| alerted[place] |= first.is_some());
        }
        let fault = |(label, is_alerted): (&Label, bool)| match (label.verdict, is_alerted) {
            (Verdict::Wrong, true) => Some("the alert is still given".to_owned()),
            (Verdict::Right | Verdict::Incident, false) => Some("no alert is given for it".to_owned()),
            _ => None,
        };
        Ok(labels.0.iter().zip(alerted).map(fault).collect())
    }
}
