//! The functions that EPL's enumeration methods are rewritten to.

use super::{Definition, EvalResult, define};
use crate::event::{GroupKey, KeyMap, Value, json};

pub const FUNCTIONS: &[Definition] = &[
    define("Items.summary(entries: list, method: string) -> any", "", "", |args| {
        Ok(summary(json::elements(args.text(0)).map(Entry::read).collect(), args.text(1))?.into_owned())
    }),
    define("Items.take(list: list, count: int, from_end: bool) -> list", "", "", |args| {
        let count = usize::try_from(args.int(1)).unwrap_or(0);
        let skipped = if args.flag(2) { args.elements(0).count().saturating_sub(count) } else { 0 };
        Ok(json::list_of(args.elements(0).skip(skipped).take(count)))
    }),
    define("Items.among(list: list, other: list?, is_wanted: bool) -> list", "", "", |args| {
        let others: std::collections::BTreeSet<_> = args.elements(1).map(|other| GroupKey::of([other])).collect();
        let is_among = |element: &Value<'_>| others.contains(&GroupKey::of([element.borrowed()]));
        Ok(json::list_of(args.elements(0).filter(|element| is_among(element) == args.flag(2))))
    }),
    define("Items.spread([values: any?...]) -> list", "", "", |args| {
        let spread = args.values.iter().flat_map(|value| match value {
            Value::Json(list) if list.starts_with('[') => json::elements(list).map(json::value).collect(),
            other => vec![other.borrowed()],
        });
        Ok(json::list_of(spread))
    }),
    define("Items.hashcode(value: any?) -> int", "", "", |args| {
        let fold = |bits: u64| (bits ^ bits >> 32) as i32;
        Ok(Value::Int(i64::from(match &args.values[0] {
            Value::Null => 0,
            Value::Bool(truth) => [1237, 1231][usize::from(*truth)],
            Value::Int(int) => i32::try_from(*int).unwrap_or(fold(*int as u64)),
            Value::Float(float) => fold(float.to_bits()),
            other => {
                let add = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
                other.to_string().encode_utf16().fold(0, add)
            }
        })))
    }),
];

/// An element, and what a method's lambdas make of it. Without a lambda that is the element itself.
struct Entry<'a> {
    element: Value<'a>,
    value: Value<'a>,
    second: Value<'a>,
}

impl Entry<'_> {
    fn read(text: &str) -> Entry<'_> {
        let mut parts = json::elements(text).map(json::value);
        let element = parts.next().unwrap_or_default();
        let value = parts.next().unwrap_or_else(|| element.clone());
        Entry { second: parts.next().unwrap_or_else(|| element.clone()), element, value }
    }

    fn holds(&self) -> bool {
        self.value == Value::Bool(true)
    }
}

fn elements<'e>(entries: impl IntoIterator<Item = &'e Entry<'e>>) -> Value<'static> {
    json::list_of(entries.into_iter().map(|entry| entry.element.borrowed()))
}

/// The entries that have each value, in the order in which the values first appear.
fn groups<'e, 'a>(entries: &'e [Entry<'a>]) -> Vec<Vec<&'e Entry<'a>>> {
    let mut places = KeyMap::default();
    let mut groups: Vec<Vec<_>> = Vec::new();
    for entry in entries {
        let place = *places.get_or_insert_with(GroupKey::of([entry.value.borrowed()]).bytes(), || groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(entry);
    }
    groups
}

fn summary<'a>(mut entries: Vec<Entry<'a>>, method: &str) -> EvalResult<'a> {
    let known = || entries.iter().filter(|entry| !entry.value.is_null());
    Ok(match method {
        "allof" => entries.iter().all(Entry::holds).into(),
        "anyof" => entries.iter().any(Entry::holds).into(),
        "where" => elements(entries.iter().filter(|entry| entry.holds())),
        "takewhile" => elements(entries.iter().take_while(|entry| entry.holds())),
        "takewhilelast" => elements(entries.rsplit(|entry| !entry.holds()).next().unwrap_or_default()),
        "selectfrom" => json::list_of(known().map(|entry| entry.value.borrowed())),
        "arrayof" | "window" => json::list_of(entries.iter().map(|entry| entry.value.borrowed())),
        "distinctof" => elements(groups(&entries).iter().map(|group| group[0])),
        "sumof" => known().try_fold(Value::Null, |total, entry| sum(&total, &entry.value))?,
        "average" => {
            let total = known().try_fold(Value::Float(0.0), |total, entry| sum(&total, &entry.value))?;
            let count = known().count();
            total.as_f64().filter(|_| count > 0).map(|total| total / count as f64).into()
        }
        "min" | "minby" | "max" | "maxby" => {
            let wanted = if method.starts_with("min") { std::cmp::Ordering::Less } else { std::cmp::Ordering::Greater };
            let best =
                known().reduce(|best, next| if next.value.total_cmp(&best.value) == wanted { next } else { best });
            best.map(|best| if method.ends_with("by") { &best.element } else { &best.value }).cloned().into()
        }
        "mostfrequent" | "leastfrequent" => {
            let sign = if method == "mostfrequent" { -1 } else { 1 };
            let best = groups(&entries).into_iter().min_by_key(|group| sign * group.len() as i64);
            best.map(|group| group[0].value.clone()).into()
        }
        "orderby" | "orderbydesc" => {
            entries.sort_by(|a, b| {
                let order = b.value.is_null().cmp(&a.value.is_null()).then_with(|| a.value.total_cmp(&b.value));
                if method == "orderby" { order } else { order.reverse() }
            });
            elements(&entries)
        }
        _ => {
            let groups = groups(&entries);
            let names: Vec<String> = groups.iter().map(|group| group[0].value.to_string()).collect();
            let members = groups.iter().map(|group| match method {
                "tomap" => group[group.len() - 1].second.borrowed(),
                _ => json::list_of(group.iter().map(|entry| entry.second.borrowed())),
            });
            json::object_of(names.iter().map(String::as_str).zip(members))
        }
    })
}

fn sum(total: &Value<'_>, added: &Value<'_>) -> EvalResult<'static> {
    match (total, added) {
        (Value::Null, Value::Int(int)) => Ok(Value::Int(*int)),
        (Value::Int(a), Value::Int(b)) => a.checked_add(*b).map(Value::Int).ok_or_else(|| "the sum overflows".into()),
        (_, added) if let Some(number) = added.as_f64() => Ok(Value::Float(total.as_f64().unwrap_or(0.0) + number)),
        _ => Err(format!("{} is not a number", crate::expr::quoted(added))),
    }
}
