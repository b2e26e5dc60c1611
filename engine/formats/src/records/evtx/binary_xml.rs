//! The binary XML of an event log, as Microsoft's MS-EVEN6 describes it.
//!
//! A record names a template and lists the values that fill it. Names and templates stand in a chunk where they are
//! first used, and later records refer to them by their offsets.

use std::ops::Range;

use super::values::{self, ARRAY, BINARY_XML, wide_text};
use crate::records::{
    cursor::{Cursor, Fault, Outcome, check_depth, invalid},
    xml::Element,
};

const END_OF_FRAGMENT: u8 = 0x00;
const OPEN_ELEMENT: u8 = 0x01;
const CLOSE_START: u8 = 0x02;
const CLOSE_EMPTY: u8 = 0x03;
const END_ELEMENT: u8 = 0x04;
const TEXT: u8 = 0x05;
const ATTRIBUTE: u8 = 0x06;
const CDATA: u8 = 0x07;
const CHARACTER: u8 = 0x08;
const ENTITY: u8 = 0x09;
const INSTRUCTION_TARGET: u8 = 0x0a;
const INSTRUCTION_DATA: u8 = 0x0b;
const TEMPLATE: u8 = 0x0c;
const SUBSTITUTION: u8 = 0x0d;
const OPTIONAL_SUBSTITUTION: u8 = 0x0e;
const FRAGMENT: u8 = 0x0f;
/// Set on an element that has attributes, and on other tokens that are followed by more of their kind.
const HAS_MORE: u8 = 0x40;
/// A template has the offset of the next one, an id and its size before its XML.
const TEMPLATE_HEAD: usize = 24;
/// Templates may refer to one another without end, so a record may take only this many steps and bytes of values.
const MOST_WORK: usize = 1 << 20;

pub struct Chunk<'a> {
    bytes: &'a [u8],
    work: usize,
}

/// A stretch of a chunk that is being read.
struct Reader<'a> {
    cursor: Cursor<'a>,
    end: usize,
    /// The type and the place of each value that fills the template, if this is one.
    values: Option<Vec<(u8, Range<usize>)>>,
}

impl Reader<'_> {
    fn at(&self) -> usize {
        self.end - self.cursor.rest.len()
    }

    fn short(&mut self) -> Outcome<usize> {
        self.cursor.array().map(|word| u16::from_le_bytes(word).into())
    }

    fn long(&mut self) -> Outcome<usize> {
        self.cursor.array().map(|word| u32::from_le_bytes(word) as usize)
    }

    fn text(&mut self) -> Outcome<String> {
        let length = self.short()?;
        self.cursor.take(2 * length).map(wide_text)
    }

    fn next_token(&self) -> u8 {
        self.cursor.rest.first().map_or(END_OF_FRAGMENT, |token| token & !HAS_MORE)
    }
}

impl<'a> Chunk<'a> {
    pub fn new(bytes: &'a [u8]) -> Chunk<'a> {
        Chunk { bytes, work: 0 }
    }

    fn reader(&self, range: Range<usize>) -> Outcome<Reader<'a>> {
        let end = range.end;
        Ok(Reader { cursor: Cursor::new(self.bytes.get(range).ok_or(Fault::Short)?), end, values: None })
    }

    fn spend(&mut self, work: usize) -> Outcome {
        self.work += work;
        if self.work > MOST_WORK { invalid("its templates never end") } else { Ok(()) }
    }

    /// A nameless element that holds the XML in this range.
    pub fn record(&mut self, range: Range<usize>) -> Outcome<Element> {
        self.work = 0;
        let mut top = Element::default();
        self.content(&mut self.reader(range)?, &mut top, 0).map(|_| top)
    }

    fn name(&mut self, reader: &mut Reader<'a>) -> Outcome<String> {
        let offset = reader.long()?;
        let mut place = self.reader(offset..self.bytes.len())?;
        // The offset of the next name and a hash come first, and a zero last.
        place.cursor.take(6)?;
        let name = place.text()?;
        if offset == reader.at() {
            reader.cursor.take(place.at() + 2 - offset)?;
        }
        self.spend(name.len()).map(|()| name)
    }

    /// Adds text and children to `parent` until a token comes that is neither. Gives the items of a value that is an
    /// array, for each of which the element stands once.
    fn content(&mut self, reader: &mut Reader<'a>, parent: &mut Element, depth: usize) -> Outcome<Vec<String>> {
        check_depth(depth)?;
        let mut items = Vec::new();
        while !matches!(reader.next_token(), END_OF_FRAGMENT | CLOSE_START | CLOSE_EMPTY | END_ELEMENT | ATTRIBUTE) {
            self.spend(1)?;
            let token = reader.cursor.byte()?;
            match token & !HAS_MORE {
                FRAGMENT => drop(reader.cursor.take(3)?),
                OPEN_ELEMENT => self.element(reader, token & HAS_MORE != 0, parent, depth + 1)?,
                TEXT => {
                    reader.cursor.byte()?;
                    parent.text += &reader.text()?;
                }
                CDATA => parent.text += &reader.text()?,
                CHARACTER => parent.text += &wide_text(reader.cursor.take(2)?),
                ENTITY => {
                    parent.text += quick_xml::escape::resolve_xml_entity(&self.name(reader)?).unwrap_or("\u{fffd}")
                }
                INSTRUCTION_TARGET => drop(self.name(reader)?),
                INSTRUCTION_DATA => drop(reader.text()?),
                TEMPLATE => return self.template(reader, parent, depth + 1),
                SUBSTITUTION | OPTIONAL_SUBSTITUTION => {
                    let index = reader.short()?;
                    reader.cursor.byte()?;
                    let Some((ty, range)) = reader.values.as_ref().and_then(|all| all.get(index)).cloned() else {
                        continue;
                    };
                    self.spend(range.len())?;
                    match ty {
                        BINARY_XML => drop(self.content(&mut self.reader(range)?, parent, depth + 1)?),
                        ARRAY.. => items = values::items(ty - ARRAY, &self.bytes[range]),
                        _ => parent.text += &values::text(ty, &self.bytes[range]),
                    }
                }
                other => return invalid(format!("it has the unknown token {other}")),
            }
        }
        Ok(items)
    }

    fn element(
        &mut self,
        reader: &mut Reader<'a>,
        has_attributes: bool,
        parent: &mut Element,
        depth: usize,
    ) -> Outcome {
        // Its size comes before its name, and in a template two bytes come before that. These bytes are thus either the
        // upper half of the size, which is zero in so small a chunk, or the lower half of the name's offset, which isn't.
        let is_of_template = reader.cursor.rest.get(4..6) == Some(&[0, 0]);
        reader.cursor.take(if is_of_template { 6 } else { 4 })?;
        let mut element = Element { name: self.name(reader)?, ..Element::default() };
        if has_attributes {
            reader.long()?;
        }
        while reader.next_token() == ATTRIBUTE {
            reader.cursor.byte()?;
            let name = self.name(reader)?;
            let mut value = Element::default();
            let items = self.content(reader, &mut value, depth + 1)?;
            element.set(&name, value.text + &items.join(","));
        }
        let mut items = Vec::new();
        if reader.cursor.byte()? == CLOSE_START {
            items = self.content(reader, &mut element, depth)?;
            reader.cursor.byte()?;
        }
        // One field holds all the items of a named value.
        if items.len() < 2 || element.is_structured() {
            element.text += &items.join(",");
            parent.children.push(element);
        } else {
            parent.children.extend(items.into_iter().map(|text| Element {
                text,
                name: element.name.clone(),
                ..Element::default()
            }));
        }
        Ok(())
    }

    fn template(&mut self, reader: &mut Reader<'a>, parent: &mut Element, depth: usize) -> Outcome<Vec<String>> {
        reader.cursor.take(5)?;
        let offset = reader.long()?;
        let size = super::word_at(self.bytes, offset + TEMPLATE_HEAD - 4);
        if offset == reader.at() {
            reader.cursor.take(TEMPLATE_HEAD + size)?;
        }
        let count = reader.long()?;
        let mut values = Vec::new();
        self.spend(count)?;
        for [low, high, ty, _] in reader.cursor.take(4 * count)?.as_chunks().0 {
            let start = reader.at();
            reader.cursor.take(u16::from_le_bytes([*low, *high]).into())?;
            values.push((*ty, start..reader.at()));
        }
        let body = self.reader(offset + TEMPLATE_HEAD..offset + TEMPLATE_HEAD + size)?;
        self.content(&mut Reader { values: Some(values), ..body }, parent, depth)
    }
}
