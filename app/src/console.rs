//! Writing to the terminal, without panicking when nobody is reading, and without letting an event's text command it.

use std::{
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
};

use weir_engine::studio::{harmless, is_command};

use crate::Exit;

/// Writes a line to the standard error.
pub fn say(message: impl Display) {
    say_painted(harmless(&message.to_string()));
}

/// Writes to the standard error as [`say`] does, but keeps colour codes. Any text from outside must be escaped already.
pub fn say_painted(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn fail(exit: Exit, message: impl Display) -> Exit {
    say_as(&paint("error", RED), message);
    exit
}

pub fn warn(message: impl Display) {
    say_as(&paint("warning", YELLOW), message);
}

/// Further lines are indented, so that none can pass for a message of its own.
fn say_as(label: &str, message: impl Display) {
    let message = harmless(&message.to_string()).replace("\n  ", "\n").replace('\n', "\n  ");
    say_painted(format_args!("{label}: {message}"));
}

/// Writes a command's result to the standard output. A reader that stops early, as `head` does, is no failure.
pub fn print(text: &str) -> Exit {
    print_painted(&harmless(text))
}

/// Writes to the standard output as [`print`] does, but keeps colour codes. Any text from outside must be escaped
/// already.
pub fn print_painted(text: &str) -> Exit {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            fail(Exit::Failed, format_args!("cannot write to the standard output: {error}"))
        }
        _ => Exit::Complete,
    }
}

/// What sinks should print to, if the standard output is a terminal. A file or a pipe gets their bytes as they are.
pub fn guarded_output(output: Option<Box<dyn Write + Send>>) -> Option<Box<dyn Write + Send>> {
    io::stdout().is_terminal().then(|| Box::new(Guarded(output.unwrap_or_else(|| Box::new(io::stdout())))) as _)
}

/// A writer that escapes terminal control characters. It must be given whole lines.
struct Guarded<W>(W);

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(harmless(&String::from_utf8_lossy(bytes)).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn has_colours() -> bool {
    io::stderr().is_terminal() && wants_colours()
}

fn wants_colours() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Green, on the standard output of a terminal.
pub fn good(text: &str) -> String {
    paint_output(text, GREEN)
}

/// Red, on the standard output of a terminal.
pub fn bad(text: &str) -> String {
    paint_output(text, RED)
}

/// A line of a diff, made safe for a terminal and coloured by its sign.
pub fn diff_line(line: &str) -> String {
    match line.get(..2) {
        Some("+ ") => good(&printable(line)),
        Some("- ") => bad(&printable(line)),
        _ => printable(line),
    }
}

fn paint_output(text: &str, colour: u8) -> String {
    static IS_ON: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| io::stdout().is_terminal() && wants_colours());
    if *IS_ON { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.to_owned() }
}

/// Text from a data file, made safe for a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_command(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Rows of cells as aligned lines. The `numbers` columns align to the right.
pub fn columns(rows: &[Vec<String>], numbers: std::ops::Range<usize>) -> String {
    let width =
        |at: usize| rows.iter().filter_map(|row| row.get(at)).map(|cell| cell.chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, width))| {
            let padding = " ".repeat(width - cell.chars().count());
            if numbers.contains(&at) { padding + cell } else { format!("{cell}{padding}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

const RED: u8 = 91;
const GREEN: u8 = 92;
const YELLOW: u8 = 93;

fn paint(text: &str, colour: u8) -> String {
    if has_colours() { format!("\x1b[1;{colour}m{text}\x1b[0m") } else { text.to_owned() }
}

#[test]
fn what_sinks_print_cannot_command_a_terminal() {
    let mut guarded = Guarded(Vec::new());
    guarded.write_all("a\tb\x1b]0;title\x07\r\u{9b}2J\u{202e}é\n".as_bytes()).unwrap();
    assert_eq!(String::from_utf8(guarded.0).unwrap(), "a\tb\\u001b]0;title\\u0007\\u000d\\u009b2J\\u202eé\n");
}
