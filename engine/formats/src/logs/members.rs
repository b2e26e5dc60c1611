//! The logs whose records name their own fields, and which are therefore read through JSON.

use super::{cef, containers::Runtime, influx::Point, logfmt};
use crate::{decoded::Unreadable, text::without_mark};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberForm {
    Logfmt,
    Influx {
        is_timed: bool,
    },
    Container(Runtime),
    Cef {
        is_timed: bool,
    },
    /// The lines that a `records::Splitter` has written.
    Rewritten {
        is_timed: bool,
    },
}

impl MemberForm {
    pub fn has_own_time(self) -> bool {
        matches!(
            self,
            MemberForm::Influx { is_timed: true }
                | MemberForm::Cef { is_timed: true }
                | MemberForm::Rewritten { is_timed: true }
                | MemberForm::Container(_)
        )
    }

    /// Rewrites the records as JSON Lines. Each keeps its line number, with empty lines where the input had no record.
    ///
    /// `is_text` is asked about each key and value of logfmt that could be a number or a truth value.
    pub fn as_json(
        self,
        text: &str,
        first_line: u64,
        mut is_text: impl FnMut(&str, &str) -> bool,
    ) -> (Vec<u8>, Vec<Unreadable>) {
        let mut joined = Vec::new();
        if let MemberForm::Container(runtime) = self {
            joined.resize(text.lines().count(), Some(String::new()));
            runtime.join(text, |index, output| joined[index] = output.map(|output| runtime.object(&output)));
        }
        let mut out = Vec::with_capacity(text.len() * 2);
        let mut unreadable = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let line = without_mark(line);
            let mut write = |object: String| out.extend_from_slice(object.as_bytes());
            let written = match self {
                _ if line.trim().is_empty() => Ok(()),
                MemberForm::Rewritten { .. } => {
                    match crate::records::as_unreadable(line) {
                        Some((reason, raw)) => {
                            unreadable.push(Unreadable { line: first_line + index as u64, raw, reason })
                        }
                        None => out.extend_from_slice(line.as_bytes()),
                    }
                    Ok(())
                }
                MemberForm::Cef { .. } => {
                    cef::Record::parse(line).map(|record| record.write_object(&mut out)).ok_or("not CEF")
                }
                MemberForm::Logfmt => logfmt::write_object(line, &mut is_text, &mut out).ok_or("not key=value pairs"),
                MemberForm::Influx { .. } if line.starts_with('#') => Ok(()),
                MemberForm::Influx { .. } => {
                    Point::parse(line).map(Point::into_object).map(&mut write).ok_or("not in InfluxDB's line protocol")
                }
                MemberForm::Container(_) => joined[index].take().map(write).ok_or("not a line of a container's log"),
            };
            if let Err(reason) = written {
                let line_number = first_line + index as u64;
                unreadable.push(Unreadable { line: line_number, raw: line.to_owned(), reason: reason.to_owned() });
            }
            out.push(b'\n');
        }
        (out, unreadable)
    }
}
