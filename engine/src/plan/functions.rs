//! The functions that a file declares under `functions`.

use weir_core::{
    event::Type,
    expr::{Checker, DeclaredFunction, Dialect, Params, aggregate::find_aggregate, functions, scope},
    fault::{TextError, did_you_mean},
};

use super::file::{File, Problems};
use crate::document::{Entry, Yaml};

const KEYS: [&str; 3] = ["sql", "javascript", "returns"];
const EXAMPLE: &str = "write it like `fahrenheit(c): c * 1.8 + 32`";
/// Words that read as a call but are part of the grammar, and functions that nodes supply.
const RESERVED: &str = "and case cast event_start event_time exists extract in not or prev prior struct_pack try_cast";

/// Adds a file's functions to its parameters, where the parser finds them. Each may call those before it.
pub fn declare(file: &mut File, problems: &mut Problems) {
    let mut params = file.around.params.clone();
    let mut names = Vec::new();
    for entry in file.entries_of("functions") {
        let declared = signature(&entry.key, &names).map_err(|error| (entry.key_span.clone(), error)).and_then(
            |(name, parameters)| {
                names.push(name.to_lowercase());
                let function = function(file, entry, name, parameters.clone(), &params);
                // Its calls are not further mistakes.
                let stand_in = || DeclaredFunction::of_sql(parameters, "null", &Params::new());
                if let Ok(function) = function.clone().or_else(|_| stand_in()) {
                    params.functions.insert(name, function);
                }
                function
            },
        );
        if let Err((span, error)) = declared {
            problems.error(file, span, error.message).help = error.help;
        }
    }
    file.around.params = params;
}

/// A mistake, and its place in the file.
type Mistake = (std::ops::Range<usize>, TextError);

fn mistake(message: String, help: impl Into<Option<String>>) -> TextError {
    TextError::new(0..0, message).with_help(help)
}

/// The name and the parameters in `name(a, b)`.
fn signature<'a>(key: &'a str, earlier: &[String]) -> Result<(&'a str, Vec<String>), TextError> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let wrong = || mistake(format!("`{key}` is not a function's name with its parameters"), EXAMPLE.to_owned());
    let (name, list) = key.trim().strip_suffix(')').and_then(|rest| rest.split_once('(')).ok_or_else(wrong)?;
    let name = name.trim();
    let parameters: Vec<String> = list.split_terminator(',').map(|name| name.trim().to_owned()).collect();
    let is_new = |(index, name): (usize, &String)| is_name(name) && !parameters[..index].contains(name);
    if !is_name(name) || !parameters.iter().enumerate().all(is_new) {
        return Err(wrong());
    }
    let lower = name.to_lowercase();
    let is_built_in = functions::named(&lower).next().is_some()
        || find_aggregate(&lower).is_some()
        || functions::elsewhere(&lower, parameters.len()).is_some()
        || RESERVED.split(' ').any(|word| word == lower);
    if is_built_in || earlier.contains(&lower) {
        return Err(mistake(format!("there is a function `{lower}` already"), "choose another name".to_owned()));
    }
    Ok((name, parameters))
}

fn function(
    file: &File,
    entry: &Entry,
    name: &str,
    parameters: Vec<String>,
    params: &Params,
) -> Result<DeclaredFunction, Mistake> {
    let value = &entry.value;
    if let Some(Entry { key, key_span, .. }) = value.entries().iter().find(|entry| !KEYS.contains(&entry.key.as_str()))
    {
        let help = did_you_mean(key, KEYS).unwrap_or_else(|| format!("it has: {}", KEYS.join(", ")));
        return Err((key_span.clone(), mistake(format!("a function has no setting `{key}`"), help)));
    }
    let has_text = |body: &&Yaml| body.text().is_some() && !body.is_null();
    let sql = value.get("sql").or(Some(value)).filter(has_text);
    let (body, compiled) = match (sql, value.get("javascript").filter(has_text)) {
        (Some(body), None) => (body, in_sql(parameters, body.text().unwrap_or_default(), params)),
        (None, Some(body)) => (body, in_javascript(name, parameters, body.text().unwrap_or_default(), params)),
        _ => {
            let message = format!("`{name}` needs one body, under `sql` or under `javascript`");
            return Err((entry.key_span.clone(), mistake(message, EXAMPLE.to_owned())));
        }
    };
    let function = compiled.map_err(|error| (body.span_of(error.range.clone(), &file.source.text), error))?;
    let Some(returns) = value.get("returns") else { return Ok(function) };
    let ty = serde_json::from_value::<Type>(returns.to_json()).map_err(|_| {
        let help = "choose int, float, decimal, bool, string, timestamp or json".to_owned();
        (returns.span.clone(), mistake("this is not a type".to_owned(), help))
    });
    Ok(function.returning(ty?))
}

fn in_sql(parameters: Vec<String>, text: &str, params: &Params) -> Result<DeclaredFunction, TextError> {
    /// The types of the parameters are known only at each call, so here each is `json`.
    struct Unknown;

    impl scope::Scope for Unknown {
        fn bind(&mut self, ast: &weir_core::expr::Ast, _: &mut Checker) -> scope::Binding {
            ast.as_name().map_or(scope::Binding::Pass, |_| scope::Binding::Slot(0, Type::Json))
        }
    }

    let function = DeclaredFunction::of_sql(parameters, text, params)?;
    let mut checker = Checker::new(Dialect::Sql);
    checker.compile(function.body(), &mut Unknown);
    let unknown = checker.errors.into_iter().find(|error| error.message.starts_with("there is no function"));
    unknown.map_or(Ok(function), |error| {
        let help = error.help.clone().unwrap_or_else(|| "a function can call only those above it".to_owned());
        Err(error.with_help(help))
    })
}

#[cfg(feature = "script")]
fn in_javascript(
    name: &str,
    parameters: Vec<String>,
    text: &str,
    params: &Params,
) -> Result<DeclaredFunction, TextError> {
    let foreign = weir_script::compile_function(name, &parameters, text, params)?;
    Ok(DeclaredFunction::of_foreign(parameters, foreign))
}

#[cfg(not(feature = "script"))]
fn in_javascript(_: &str, _: Vec<String>, text: &str, _: &Params) -> Result<DeclaredFunction, TextError> {
    let help = weir_io::connectors::how_to_enable("script");
    Err(TextError::new(0..text.len(), "this build of Weir has no JavaScript").with_help(help))
}
