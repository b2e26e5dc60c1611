//! What container runtimes write around a program's output. They cut long lines into pieces, which are joined again.

use std::borrow::Cow;

use weir_core::event::{
    Type::{self, String as Text},
    Value, json,
};

use super::{
    Cells,
    application::{self, TimePlace},
    cells, take_word, word,
};
use crate::{json::is_object, text::BYTE_ORDER_MARK};

pub const COMPOSE: [(&str, Type); 5] =
    [("time", Text), ("container", Text), ("level", Text), ("message", Text), ("line", Text)];

/// A line whose end is never written stops waiting for it after so many lines of the other stream.
const LONGEST_INTERRUPTION: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// Kubernetes: `2024-03-15T14:30:01.5Z stdout F text`.
    Cri,
    /// Docker's `json-file` driver: `{"log":"text\n","stream":"stdout","time":"2024-03-15T14:30:01.5Z"}`.
    Docker,
}

/// A line of a program's output, or a piece of one.
pub struct Output<'a> {
    time: Cow<'a, str>,
    is_stderr: bool,
    text: Cow<'a, str>,
    /// Docker's labels and variables, as JSON.
    attributes: Option<&'a str>,
    pub is_partial: bool,
}

impl Runtime {
    pub fn piece(self, line: &str) -> Option<Output<'_>> {
        let line = line.trim_start_matches(BYTE_ORDER_MARK);
        match self {
            Runtime::Cri => cri_piece(line),
            Runtime::Docker => docker_piece(line.trim()),
        }
    }

    /// Calls `give` with each whole line of output and the index of its last piece, or with `None` for a line that
    /// is not the runtime's. Gives the number of lines up to where no output waits for more pieces.
    pub fn join<'a>(self, text: &'a str, mut give: impl FnMut(usize, Option<Output<'a>>)) -> usize {
        let mut waiting: [Option<(usize, Output<'a>)>; 2] = [None, None];
        let mut whole = 0;
        for (index, line) in text.lines().enumerate() {
            match self.piece(line) {
                Some(piece) => {
                    let slot = &mut waiting[usize::from(piece.is_stderr)];
                    let output = match slot.take() {
                        Some((_, mut earlier)) => {
                            earlier.text.to_mut().push_str(&piece.text);
                            Output { is_partial: piece.is_partial, ..earlier }
                        }
                        None => piece,
                    };
                    if output.is_partial { *slot = Some((index, output)) } else { give(index, Some(output)) }
                }
                None => give(index, None),
            }
            let forsaken =
                waiting.iter_mut().filter_map(|slot| slot.take_if(|(last, _)| index - *last > LONGEST_INTERRUPTION));
            forsaken.for_each(|(last, output)| give(last, Some(output)));
            if waiting.iter().all(Option::is_none) {
                whole = index + 1;
            }
        }
        waiting.into_iter().flatten().for_each(|(last, output)| give(last, Some(output)));
        whole
    }

    /// Docker's own members stay as they are, so that the file also reads as the JSON Lines that it is.
    pub fn object(self, output: &Output<'_>) -> String {
        let stream = if output.is_stderr { "stderr" } else { "stdout" };
        let message = output.text.trim_end_matches(['\r', '\n']);
        let shared = [("time", &*output.time), ("stream", stream), ("message", message)];
        let log = (self == Runtime::Docker).then_some(("log", &*output.text));
        let texts = shared.into_iter().chain(log).map(|(name, text)| (name, Value::from(text)));
        let attributes = output.attributes.map(|attributes| ("attrs", Value::Json(attributes.into())));
        json::object_of(texts.chain(attributes)).to_string()
    }
}

fn is_stderr(stream: &str) -> Option<bool> {
    matches!(stream, "stdout" | "stderr").then_some(stream == "stderr")
}

fn cri_piece(mut line: &str) -> Option<Output<'_>> {
    let time = Some(take_word(&mut line)).filter(|time| time.as_bytes().get(10) == Some(&b'T'))?;
    let is_stderr = is_stderr(take_word(&mut line))?;
    let (tags, text) = word(line);
    let tag = tags.split(':').next().filter(|tag| matches!(*tag, "P" | "F"))?;
    Some(Output { time: time.into(), is_stderr, text: text.into(), attributes: None, is_partial: tag == "P" })
}

fn docker_piece(line: &str) -> Option<Output<'_>> {
    let mut found = [None; 4];
    for (name, value) in json::members(Some(line).filter(|line| is_object(line))?) {
        found[[r#""log""#, r#""stream""#, r#""time""#, r#""attrs""#].iter().position(|known| *known == name)?] =
            Some(value);
    }
    let string = |index: usize| found[index].filter(|value| value.starts_with('"')).map(json::unquote);
    let text = string(0)?;
    let is_partial = !text.ends_with('\n');
    Some(Output { time: string(2)?, is_stderr: is_stderr(&string(1)?)?, text, attributes: found[3], is_partial })
}

/// The container's name and the rest of a line that Docker Compose prints, such as `web-1  | text`.
pub fn compose_line(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once(' ')?;
    let rest = rest.trim_start_matches(' ').strip_prefix('|')?;
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_name.then(|| (name, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// Whether a line of Compose goes on with the stack trace of the container that wrote the line above.
pub fn continues(line: &str, above: &str) -> bool {
    compose_line(line).zip(compose_line(above)).is_some_and(|((name, text), (name_above, _))| {
        let is_of_trace = text.is_empty() || text.starts_with([' ', '\t']) || application::is_of_stack_trace(text);
        name == name_above && is_of_trace && TimePlace::Front.stamp(text).is_none()
    })
}

/// A record of Compose as [`COMPOSE`]. Each container writes in its own way, and some write no times.
pub fn compose(record: &str) -> Option<Cells<'_>> {
    let (name, _) = compose_line(record)?;
    let texts: Vec<&str> = record.lines().filter_map(|line| Some(compose_line(line)?.1)).collect();
    let output = texts.join("\n");
    let mut row = cells(["", name, "", "", record]);
    match application::record(&output, TimePlace::Anywhere) {
        Some(parts) => {
            let message = if output.starts_with('{') { &output } else { &*parts[2] };
            [row[0], row[2], row[3]] = [&*parts[0], &*parts[1], message].map(|part| Cow::Owned(part.to_owned()));
        }
        None => row[3] = output.clone().into(),
    }
    Some(row)
}
