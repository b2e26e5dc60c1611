//! A Windows event as one flat object, under the names that Sigma rules use. EVTX and XML give the same.

use indexmap::IndexMap;

use super::{
    values::write_name,
    xml::{Element, write_text},
};
use crate::ReadOptions;

type Fields<'a> = IndexMap<String, &'a str>;

pub fn is_event(element: &Element) -> bool {
    let has_id = |system: &Element| system.children.iter().any(|child| child.name == "EventID");
    element.name == "Event" && element.children.iter().any(|child| child.name == "System" && has_id(child))
}

pub fn write(event: &Element, options: &ReadOptions, out: &mut Vec<u8>) {
    let mut fields = Fields::new();
    event.children.iter().for_each(|part| gather(part, &part.name, &mut fields));
    out.push(b'{');
    for (name, text) in fields {
        write_name(&name, out);
        write_text(text, options.declared(&name), out);
    }
    out.push(b'}');
}

fn gather<'a>(element: &'a Element, part: &str, fields: &mut Fields<'a>) {
    let mut unnamed = 0;
    for child in &element.children {
        let mut add = |name: String, text: &'a str| {
            // No sender's data can replace what Windows says about the event.
            let mut name = if fields.contains_key(&name) { format!("{part}_{name}") } else { name };
            while fields.contains_key(&name) {
                name.push('_');
            }
            if !text.is_empty() {
                fields.insert(name, text);
            }
        };
        match (child.name.as_str(), child.attribute("Name")) {
            ("Data", Some(name)) => add(name.to_owned(), &child.text),
            ("Data", None) => {
                unnamed += 1;
                add(if unnamed == 1 { "Data".to_owned() } else { format!("Data{unnamed}") }, &child.text);
            }
            ("TimeCreated", _) => add("time".to_owned(), child.attribute("SystemTime").unwrap_or_default()),
            (name, _) => {
                add(name.to_owned(), if child.children.is_empty() { &child.text } else { "" });
                child.attributes.iter().for_each(|(attribute, text)| add(format!("{name}_{attribute}"), text));
                gather(child, part, fields);
            }
        }
    }
}
