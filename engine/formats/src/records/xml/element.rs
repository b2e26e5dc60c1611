//! An XML element as a tree, and as a JSON object.

use indexmap::IndexMap;
use quick_xml::{
    XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};
use weir_core::event::{Type, json};

use super::{local, reader};
use crate::{
    ReadOptions,
    json::is_valid,
    records::{
        cursor::{Outcome, check_depth, invalid},
        values::write_name,
        windows,
    },
};

#[derive(Clone, Debug, Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
    /// Whether the input ended before its end tag.
    pub is_open: bool,
}

impl Element {
    fn begun(tag: &BytesStart<'_>) -> Result<Element, quick_xml::Error> {
        let mut element = Element { name: local(tag.name().0).to_owned(), ..Element::default() };
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            element.set(attribute.key.0, value.into_owned());
        }
        Ok(element)
    }

    /// Adds an attribute, unless it only declares a namespace.
    pub fn set(&mut self, name: &str, value: String) {
        if name != "xmlns" && !name.starts_with("xmlns:") {
            self.attributes.push((local(name).to_owned(), value));
        }
    }

    /// A nameless element that holds all that could be read of the text, and why the rest could not.
    ///
    /// No entity is ever expanded but XML's own five, so a document can neither reach a file nor grow.
    pub fn parse(text: &str) -> (Element, Outcome) {
        let mut open = vec![Element::default()];
        let outcome = Element::read_into(text, &mut open);
        let closed =
            open.into_iter().rev().map(|element| Element { is_open: true, ..element }).reduce(|inner, mut outer| {
                outer.children.push(inner);
                outer
            });
        (closed.unwrap_or_default(), outcome)
    }

    fn read_into(text: &str, open: &mut Vec<Element>) -> Outcome {
        let mut reader = reader(text.as_bytes());
        loop {
            let depth = open.len() - 1;
            check_depth(depth)?;
            let begun = |tag| Element::begun(tag).or_else(|error| invalid(error.to_string()));
            let event = match reader.read_event() {
                Err(quick_xml::Error::Syntax(_)) => return Err(crate::records::cursor::Fault::Short),
                event => event.or_else(|error| invalid(error.to_string()))?,
            };
            match &event {
                Event::Start(tag) => open.push(begun(tag)?),
                Event::Empty(tag) => open[depth].children.push(begun(tag)?),
                Event::End(tag) => match open.pop_if(|last| depth > 0 && last.name == local(tag.name().0)) {
                    Some(closed) => open[depth - 1].children.push(closed),
                    None => return invalid(format!("</{}> does not close <{}>", tag.name().0, open[depth].name)),
                },
                Event::Text(piece) => open[depth].text.push_str(&piece.xml10_content()),
                Event::CData(piece) => open[depth].text.push_str(&piece.xml10_content()),
                Event::GeneralRef(name) => match (name.resolve_char_ref(), resolve_xml_entity(name)) {
                    (Ok(Some(letter)), _) => open[depth].text.push(letter),
                    (_, Some(letter)) => open[depth].text.push_str(letter),
                    _ => return invalid(format!("the entity &{}; is not one of XML's own", &**name)),
                },
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    pub fn is_structured(&self) -> bool {
        !self.attributes.is_empty() || !self.children.is_empty()
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Appends it as an event.
    pub fn write_record(&self, options: &ReadOptions, out: &mut Vec<u8>) {
        if windows::is_event(self) { windows::write(self, options, out) } else { self.write_object(Some(options), out) }
    }

    /// Attributes and children become members, and those that share a name a list.
    fn write_object(&self, options: Option<&ReadOptions>, out: &mut Vec<u8>) {
        let mut members = IndexMap::<&str, Vec<Result<&Element, &str>>>::new();
        self.attributes.iter().for_each(|(name, value)| members.entry(name).or_default().push(Err(value)));
        self.children.iter().for_each(|child| members.entry(&child.name).or_default().push(Ok(child)));
        if !self.text.trim().is_empty() {
            members.entry("text").or_default().push(Err(self.text.trim()));
        }
        out.push(b'{');
        for (name, values) in members {
            let declared = options.and_then(|options| options.declared(name));
            let is_list = values.len() > 1;
            write_name(name, out);
            out.extend(is_list.then_some(b'['));
            for value in values {
                if is_list {
                    json::write_separator(out);
                }
                match value {
                    Ok(child) if child.attribute("nil") == Some("true") => out.extend_from_slice(b"null"),
                    Ok(child) if child.is_structured() => child.write_object(None, out),
                    Ok(child) if child.text.is_empty() => out.extend_from_slice(b"null"),
                    Ok(child) => write_text(child.text.trim(), declared, out),
                    Err(text) => write_text(text, declared, out),
                }
            }
            out.extend(is_list.then_some(b']'));
        }
        out.push(b'}');
    }
}

/// Text becomes a number or a truth value only if JSON would spell it just so. `007` and `1e5` thus stay text.
pub fn write_text(text: &str, declared: Option<Type>, out: &mut Vec<u8>) {
    let is_number = || text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.')) && is_valid(text);
    if declared != Some(Type::String) && (matches!(text, "true" | "false") || is_number()) {
        out.extend_from_slice(text.as_bytes());
    } else {
        json::write_string(text, out);
    }
}
