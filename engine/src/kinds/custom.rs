//! The kinds that an embedding program adds to the built-in ones.

use std::{any::TypeId, collections::BTreeMap, sync::Mutex};

use weir_core::{fault::did_you_mean, pool::lock};
use weir_io::connectors::{feature_for, how_to_enable};
use weir_node::{Category, Kind, NodeKind, Takes};

use super::{built_in, choose, kinds, uncertain};
use crate::plan::COMMON_KEYS;

/// The kinds that one set of load options knows beside the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct CustomKinds(Vec<&'static NodeKind>);

impl CustomKinds {
    /// Adding the same type again changes nothing.
    pub fn add<K: Kind + 'static>(&mut self) -> Result<(), String> {
        let kind = describe::<K>()?;
        if self.0.iter().any(|known| std::ptr::eq(*known, kind)) {
            return Ok(());
        }
        let is_source = |kind: &NodeKind| kind.takes == Takes::Nothing;
        if built_in().any(|known| known.name == kind.name) {
            return Err("a built-in kind has that name".to_owned());
        }
        if self.0.iter().any(|known| known.name == kind.name && is_source(known) == is_source(kind)) {
            return Err("another registered kind has that name".to_owned());
        }
        self.0.push(kind);
        Ok(())
    }

    /// The kind that `kind:` names, built-in or not.
    pub fn find(&self, name: &str, has_from: bool) -> Option<&'static NodeKind> {
        choose(built_in().chain(self.0.iter().copied()), name, has_from)
    }

    /// The error and its help for a name that [`CustomKinds::find`] doesn't know.
    pub fn explain_unknown(&self, name: &str) -> (String, Option<String>) {
        if let Some(feature) = feature_for(name) {
            return (format!("this build of Weir has no `{name}` connector"), Some(how_to_enable(feature)));
        }
        let mut names: Vec<&str> = kinds().iter().chain(self.0.iter().copied()).map(|kind| kind.name).collect();
        names.sort_unstable();
        names.dedup();
        let help = did_you_mean(name, names.iter().copied()).or(Some(format!("the kinds are: {}", names.join(", "))));
        (format!("there is no kind of node called `{name}`"), help)
    }
}

/// Plans and reports refer to a kind for as long as the program runs, so each type is described once and kept. This is
/// only a cache: no pipeline can name a kind that its own options don't list.
fn describe<K: Kind + 'static>() -> Result<&'static NodeKind, String> {
    static DESCRIBED: Mutex<BTreeMap<TypeId, &'static NodeKind>> = Mutex::new(BTreeMap::new());
    let mut described = lock(&DESCRIBED);
    if let Some(kind) = described.get(&TypeId::of::<K>()) {
        return Ok(kind);
    }
    let kind = uncertain::extend(NodeKind::of::<K>())?;
    if kind.name.is_empty() {
        return Err("a kind needs a name".to_owned());
    }
    if (kind.category == Category::Source) != (kind.takes == Takes::Nothing) {
        return Err("a source takes `Takes::Nothing`, and no other kind does".to_owned());
    }
    if let Some(key) = COMMON_KEYS.iter().find(|key| !kind.settings["properties"][**key].is_null()) {
        return Err(format!("every node has the key `{key}`, so it cannot be a setting"));
    }
    Ok(described.entry(TypeId::of::<K>()).or_insert(Box::leak(Box::new(kind))))
}
