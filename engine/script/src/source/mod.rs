//! Reads a script and the files that it imports.

mod lexer;
mod module;
mod outline;

use std::{
    fs,
    ops::Range,
    path::{Component, Path, PathBuf},
};

use weir_core::fault::TextError;

use self::outline::Outline;
pub use self::{module::Module, outline::Usage};

/// The name of code that stands in the pipeline's own text.
pub const INLINE: &str = "<code>";
/// The functions that Weir calls.
pub const ENTRIES: [&str; 2] = ["process", "onTimer"];
const LARGEST_FILE: u64 = 8 << 20;
const MOST_FILES: usize = 200;

/// A script with all that it imports.
#[derive(Default)]
pub struct Source {
    /// Each comes after those that it imports, so the script itself is the last.
    pub modules: Vec<Module>,
    pub usage: Usage,
    /// The files that were read, even if there was a mistake.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// The folder of the script's file, which imports cannot leave.
    folder: Option<PathBuf>,
    /// The files that are being read, outermost first.
    within: Vec<String>,
}

/// "line 3" or "line 3 of lib.js".
pub fn place(file: &str, line: usize) -> String {
    if file == INLINE { format!("line {line}") } else { format!("line {line} of {file}") }
}

/// The bytes of a line, counted from 1, without its indentation.
pub fn range_of_line(code: &str, line: usize) -> Range<usize> {
    let start: usize = code.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let text = code[start..].lines().next().unwrap_or_default();
    if start == code.len() { 0..code.len() } else { start + text.len() - text.trim_start().len()..start + text.len() }
}

/// Whether a setting's text is the path of a file, and not code.
pub fn is_path(text: &str) -> bool {
    let text = text.trim();
    (text.ends_with(".js") || text.ends_with(".mjs")) && !text.contains(['\n', ';', '='])
}

impl Source {
    /// Reads code from the pipeline's text. An error's range is in that code.
    pub fn read_inline(&mut self, code: &str) -> Result<(), TextError> {
        self.add(INLINE, code, true).map(drop)
    }

    /// Reads a script from a file.
    pub fn read_file(&mut self, path: &Path) -> Result<(), TextError> {
        self.folder = path.parent().map(Path::to_owned);
        self.add_file(&path.file_name().unwrap_or_default().to_string_lossy(), true).map(drop)
    }

    /// A mistake in a file has its place in its message, and no range.
    fn add_file(&mut self, name: &str, is_main: bool) -> Result<usize, TextError> {
        let fail = |why: String| TextError::new(0..0, why);
        if let Some(known) = self.modules.iter().position(|module| module.name == name) {
            return Ok(known);
        }
        if self.within.iter().any(|outer| outer == name) {
            return Err(fail(format!("{name} imports itself, by way of {}", self.within.join(", "))));
        }
        let path = self.folder.clone().unwrap_or_default().join(name);
        self.files.push(path.clone());
        let found = fs::metadata(&path).map_err(|error| fail(format!("cannot read {name}: {error}")))?;
        if !found.is_file() || found.len() > LARGEST_FILE || self.files.len() > MOST_FILES {
            return Err(fail(format!("cannot read {name}: a script has at most {MOST_FILES} files of 8 MiB each")));
        }
        let code = fs::read_to_string(&path).map_err(|error| fail(format!("cannot read {name}: {error}")))?;
        let code = code.trim_start_matches('\u{feff}');
        if name.ends_with(".json") {
            serde_json::from_str::<serde::de::IgnoredAny>(code).map_err(|error| fail(format!("{name}: {error}")))?;
            self.modules.push(Module::of_json(name, code));
            return Ok(self.modules.len() - 1);
        }
        self.add(name, code, is_main).map_err(|error| {
            let message = format!("{}: {}", place(name, line_at(code, error.range.start)), error.message);
            TextError { range: 0..0, message, ..error }
        })
    }

    fn add(&mut self, name: &str, code: &str, is_main: bool) -> Result<usize, TextError> {
        let tokens = lexer::tokenize(code).map_err(|at| TextError::new(at..at + 1, "this bracket has no partner"))?;
        let outline = Outline::of(tokens);
        if let Some(variable) = outline.changed_variable() {
            let message = format!("`{}` is outside any function, so it starts afresh for each event", variable.text);
            if is_main {
                let help = "keep what must last in `state`, the second argument of `process`".to_owned();
                return Err(TextError::new(variable.range.clone(), message).with_help(help));
            }
            self.warnings.push(format!("{}: {message}", place(name, line_at(code, variable.range.start))));
        }
        if is_main && !outline.tokens.iter().any(|token| token.text == ENTRIES[0]) {
            let help = "write `function process(event, state, context) { return event }`".to_owned();
            return Err(TextError::new(0..code.len(), "the script has no function `process`").with_help(help));
        }
        if is_main {
            self.usage = outline.usage();
        }
        self.within.push(name.to_owned());
        let entries = if is_main { &ENTRIES[..] } else { &[] };
        let module = Module::of(name, code, &outline, entries, &mut |path| self.import(name, path))?;
        self.within.pop();
        self.modules.push(module);
        Ok(self.modules.len() - 1)
    }

    fn import(&mut self, importer: &str, path: &str) -> Result<usize, String> {
        if !path.starts_with('.') || ![".js", ".mjs", ".json"].iter().any(|ending| path.ends_with(ending)) {
            return Err(format!("cannot import `{path}`: a script imports only files such as './a.js' and './b.json'"));
        }
        if self.folder.is_none() {
            return Err("only a script in a file can import; save it as NAME.js, and write `code: NAME.js`".to_owned());
        }
        let mut parts: Vec<&str> = importer.split('/').collect();
        parts.pop();
        for part in Path::new(path).components() {
            match part {
                Component::Normal(name) => parts.extend(name.to_str()),
                Component::CurDir => {}
                _ => _ = parts.pop().ok_or_else(|| format!("`{path}` is outside the script's folder"))?,
            }
        }
        self.add_file(&parts.join("/"), false).map_err(|error| error.message)
    }
}

fn line_at(code: &str, offset: usize) -> usize {
    1 + code[..offset].matches('\n').count()
}
