//! Cuts JavaScript into tokens, which is enough to find a file's imports and top-level names.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub range: Range<usize>,
    /// How many brackets are open around it. A bracket is outside itself.
    pub depth: usize,
}

const WORDS_BEFORE_OPERANDS: &str =
    "await case delete do else in instanceof new of return throw typeof void yield default export async";
const SIGNS: [&str; 29] = [
    ">>>=", "...", "===", "!==", "**=", "<<=", ">>=", "&&=", "||=", "??=", "=>", "==", "!=", "<=", ">=", "++", "--",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "&&", "||", "??", "?.",
];

fn is_of_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_$#\\".contains(letter)
}

impl Token<'_> {
    /// Whether it is a name or a keyword.
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| is_of_word(first) && !first.is_ascii_digit())
    }

    /// What is between the quotes, if it is a string.
    pub fn quoted(&self) -> Option<&str> {
        self.text.strip_prefix(['\'', '"'])?.strip_suffix(['\'', '"'])
    }

    /// Whether an expression may end with it.
    pub fn ends_operand(&self) -> bool {
        match self.text.chars().next() {
            Some(first) if is_of_word(first) => !WORDS_BEFORE_OPERANDS.split(' ').any(|word| word == self.text),
            Some('/') => !matches!(self.text, "/" | "/="),
            _ => self.text.ends_with([')', ']', '}', '\'', '"', '`']) || matches!(self.text, "++" | "--"),
        }
    }
}

/// Whether a sign changes the variable beside it.
pub fn assigns(sign: &str) -> bool {
    matches!(sign, "++" | "--") || sign.ends_with('=') && !matches!(sign, "==" | "===" | "!=" | "!==" | "<=" | ">=")
}

/// The tokens, without comments. An error is the place of a bracket that has no partner.
pub fn tokenize(code: &str) -> Result<Vec<Token<'_>>, usize> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    let mut open: Vec<(char, usize)> = Vec::new();
    let mut start = 0;
    while let Some(first) = code[start..].chars().next() {
        let rest = &code[start..];
        let skipped = match first {
            _ if first.is_whitespace() || first == '\u{feff}' => first.len_utf8(),
            _ if rest.starts_with("//") => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            _ if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + "/**/".len()),
            _ => 0,
        };
        if skipped > 0 {
            start += skipped;
            continue;
        }
        let closed = if ")]}".contains(first) { Some(open.pop().ok_or(start)?.0) } else { None };
        let is_template = first == '`' || closed == Some('`');
        let length = match first {
            _ if is_template => length_until(rest, |rest| ["`", "${"].into_iter().find(|end| rest.starts_with(end))),
            '\'' | '"' => length_until(rest, |rest| rest.starts_with([first, '\n']).then_some("'")),
            '/' if !tokens.last().is_some_and(Token::ends_operand) || ends_condition(&tokens) => length_of_regex(rest),
            _ if is_of_word(first) => rest.find(|letter| !is_of_word(letter)).unwrap_or(rest.len()),
            _ => SIGNS.into_iter().find(|sign| rest.starts_with(sign)).map_or(first.len_utf8(), str::len),
        };
        let text = &rest[..length];
        tokens.push(Token { text, range: start..start + length, depth: open.len() });
        if is_template && text.ends_with("${") {
            open.push(('`', start));
        } else if "([{".contains(first) {
            open.push((first, start));
        }
        start += length;
    }
    open.pop().map_or(Ok(tokens), |(_, place)| Err(place))
}

/// Whether the last token closes the condition of a statement, so that an operand comes next.
fn ends_condition(tokens: &[Token<'_>]) -> bool {
    let Some(last) = tokens.last().filter(|last| last.text == ")") else { return false };
    let keyword = tokens.iter().rev().filter(|token| token.depth == last.depth).nth(2);
    keyword.is_some_and(|keyword| matches!(keyword.text, "if" | "while" | "for"))
}

/// The length of a literal, up to the end that `ending` finds outside any escape.
fn length_until(text: &str, mut ending: impl FnMut(&str) -> Option<&'static str>) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' {
            letters.next();
        } else if let Some(end) = ending(&text[at..]) {
            return at + end.len();
        }
    }
    text.len()
}

fn length_of_regex(text: &str) -> usize {
    let mut is_in_class = false;
    length_until(text, |rest| {
        is_in_class = rest.starts_with('[') || is_in_class && !rest.starts_with(']');
        (rest.starts_with('\n') || rest.starts_with('/') && !is_in_class).then_some("/")
    })
}
