//! Rewrites one file as a function that returns its exports. Every line keeps its number.

use std::ops::Range;

use weir_core::fault::TextError;

use super::outline::Outline;

/// Reads the file that an import names, and gives its number.
pub type Import<'a> = &'a mut dyn FnMut(&str) -> Result<usize, String>;

/// A file as the sandbox runs it.
#[derive(Clone, Debug)]
pub struct Module {
    /// How messages name it.
    pub name: String,
    /// A function expression. It takes `$load`, `$line` and `$turn`, and returns `exports`, and the top-level `values` and
    /// `functions` if the file [has only constants](Outline::has_only_constants).
    pub function: String,
    pub imports: Vec<usize>,
}

struct Rewriter<'a, 'o> {
    outline: &'o Outline<'a>,
    /// The statements that bind the imported names.
    head: String,
    /// The members of the object of exports.
    exports: Vec<String>,
    imports: Vec<usize>,
    /// Stretches of tokens, each with the text to put in its place.
    edits: Vec<(Range<usize>, String)>,
}

impl Module {
    /// `entries` are top-level names that count as exported if the file has them.
    pub fn of(
        name: &str,
        code: &str,
        outline: &Outline<'_>,
        entries: &[&str],
        import: Import<'_>,
    ) -> Result<Module, TextError> {
        let exports = entries.iter().map(|name| format!("{name}: typeof {name} === 'function' ? {name} : undefined"));
        let mut rewriter = Rewriter {
            outline,
            head: String::new(),
            exports: exports.collect(),
            imports: Vec::new(),
            edits: Vec::new(),
        };
        let mut line = 1;
        let mut conditions = Vec::new();
        let mut counted = 0;
        for (index, token) in outline.tokens.iter().enumerate().filter(|(index, _)| !outline.is_member(*index)) {
            let next = outline.text(index + 1);
            let done = match token.text {
                "import" if next == "(" && token.depth > 0 => Err("a script imports only at its top level".to_owned()),
                "import" if token.depth == 0 => rewriter.import(index, import),
                "export" if token.depth == 0 => rewriter.export(index, import),
                "while" | "for" if next == "(" => {
                    let is_own_end =
                        |at: &usize| outline.text(*at) == ";" && outline.tokens[*at].depth == token.depth + 1;
                    let start = (index + 1..outline.closing(index + 1)).find(is_own_end);
                    conditions.extend(start.or((token.text == "while").then_some(index + 1)));
                    Ok(())
                }
                // QuickJS notes where it is only at calls and a few operators, and an endless loop may have none.
                sign if conditions.pop_if(|start| *start == index).is_some() => {
                    let condition = if next == ";" { "true" } else { "" };
                    rewriter.edits.push((index..index + 1, format!("{sign}$turn(), {condition}")));
                    Ok(())
                }
                // Only an `Error` knows where it was thrown.
                "throw" if !matches!(next, ":" | "(") => {
                    line += code[counted..token.range.start].matches('\n').count();
                    counted = token.range.start;
                    rewriter.edits.push((index..index + 1, format!("throw $line({name:?}, {line}).thrown = ")));
                    Ok(())
                }
                _ => Ok(()),
            };
            done.map_err(|why| TextError::new(token.range.clone(), why))?;
        }
        Ok(Module { name: name.to_owned(), function: rewriter.function(code), imports: rewriter.imports })
    }

    /// A JSON file, whose value is its default export.
    pub fn of_json(name: &str, text: &str) -> Module {
        let text = serde_json::Value::from(text);
        let function = format!("(() => ({{exports: {{default: JSON.parse({text})}}, values: [], functions: []}}))");
        Module { name: name.to_owned(), function, imports: Vec::new() }
    }
}

impl Rewriter<'_, '_> {
    fn function(&self, code: &str) -> String {
        let outline = self.outline;
        let mut body = String::new();
        let mut copied = 0;
        for (tokens, text) in &self.edits {
            let last = &outline.tokens[tokens.end.min(outline.tokens.len()) - 1];
            let replaced = outline.tokens[tokens.start].range.start.max(copied)..last.range.end.max(copied);
            body += &code[copied..replaced.start];
            body.extend(code[replaced.clone()].matches('\n').chain([text.as_str()]));
            copied = replaced.end;
        }
        body += &code[copied..];
        let mut lists = String::new();
        if outline.has_only_constants(|index| self.edits.iter().any(|(tokens, _)| tokens.contains(&index))) {
            let names = |are_functions: bool| {
                let own = outline.declarations.iter().filter(|one| one.function.is_some() == are_functions);
                own.map(|one| one.name).collect::<Vec<_>>().join(", ")
            };
            lists = format!("values: [{}], functions: [{}]", names(false), names(true));
        }
        let Rewriter { head, exports, .. } = self;
        format!("(($load, $line, $turn) => {{{head}{body}\n;return {{exports: {{{}}}, {lists}}}}})", exports.join(", "))
    }

    /// The pairs in `{a, b as c}`.
    fn listed(&self, open: usize) -> Vec<(String, String)> {
        let words: Vec<&str> = (open + 1..self.outline.closing(open)).map(|index| self.outline.text(index)).collect();
        let entries = words.split(|word| *word == ",");
        entries.filter_map(|entry| Some(((*entry.first()?).to_owned(), (*entry.last()?).to_owned()))).collect()
    }

    /// Reads the file whose name is the token `at`, and erases the statement that begins at `start`. It gives an
    /// expression for the file's exports, which fails unless they have these names.
    fn load(&mut self, start: usize, at: usize, names: &[&str], import: Import<'_>) -> Result<String, String> {
        let outline = self.outline;
        let path = outline.tokens.get(at).and_then(|token| token.quoted());
        let number = import(path.ok_or("write it like `import { name } from './file.js'`")?)?;
        let has_attributes = outline.text(at + 1) == "with";
        self.imports.push(number);
        self.edits.push((start..1 + if has_attributes { outline.closing(at + 2) } else { at }, ";".to_owned()));
        Ok(format!("$load({number}, {names:?})"))
    }

    fn import(&mut self, start: usize, import: Import<'_>) -> Result<(), String> {
        let outline = self.outline;
        let mut names = Vec::new();
        let mut whole = "{}";
        let mut at = start + 1;
        while outline.tokens.get(at).is_some_and(|token| token.quoted().is_none() && token.text != ";") {
            match outline.text(at) {
                "{" => {
                    names.extend(self.listed(at));
                    at = outline.closing(at);
                }
                "*" => {
                    at += 2;
                    whole = outline.text(at);
                }
                "," | "from" => {}
                name => names.push(("default".to_owned(), name.to_owned())),
            }
            at += 1;
        }
        let wanted: Vec<&str> = names.iter().map(|(theirs, _)| theirs.as_str()).collect();
        let exports = self.load(start, at, &wanted, import)?;
        let pattern: Vec<String> = names.iter().map(|(theirs, own)| format!("{theirs}: {own}")).collect();
        self.head += &format!("const {{{}}} = {exports}, {whole} = {exports};", pattern.join(", "));
        Ok(())
    }

    fn export(&mut self, start: usize, import: Import<'_>) -> Result<(), String> {
        let outline = self.outline;
        let declared_at = |at: usize| {
            let at = at + usize::from(outline.text(at) == "async");
            outline.declarations.iter().filter(move |one| one.start == at).map(|one| one.name)
        };
        match outline.text(start + 1) {
            "default" => {
                let name = declared_at(start + 2).next();
                self.exports.push(format!("default: {}", name.unwrap_or("$default")));
                self.edits.push((start..start + 2, if name.is_some() { ";" } else { ";const $default =" }.to_owned()));
            }
            "*" if outline.text(start + 2) == "as" => {
                let exports = self.load(start, start + 5, &[], import)?;
                self.exports.push(format!("{}: {exports}", outline.text(start + 3)));
            }
            "*" => {
                let exports = self.load(start, start + 3, &[], import)?;
                self.exports.insert(0, format!("...{exports}"));
            }
            "{" => {
                let names = self.listed(start + 1);
                let end = outline.closing(start + 1) + 1;
                let mut owner = String::new();
                if outline.text(end) == "from" {
                    let wanted: Vec<&str> = names.iter().map(|(theirs, _)| theirs.as_str()).collect();
                    owner = self.load(start, end + 1, &wanted, import)? + ".";
                } else {
                    self.edits.push((start..end, ";".to_owned()));
                }
                self.exports.extend(names.iter().map(|(own, shown)| format!("{shown}: {owner}{own}")));
            }
            _ => {
                self.exports.extend(declared_at(start + 1).map(str::to_owned));
                self.edits.push((start..start + 1, ";".to_owned()));
            }
        }
        Ok(())
    }
}
