//! A pipeline's functions in JavaScript.

use std::sync::Arc;

use rquickjs::function::Rest;
use weir_core::{
    event::{Value, json},
    expr::{Params, functions::Foreign},
    fault::TextError,
};

use crate::{
    sandbox::{Limits, Program},
    source::{ENTRIES, Source, range_of_line},
};

/// Compiles a function whose body is one expression, or statements with a `return`. An error's range is in `body`.
pub fn compile_function(
    name: &str,
    parameters: &[String],
    body: &str,
    params: &Params,
) -> Result<Arc<Foreign>, TextError> {
    let compile = |opening: &str, closing: &str| {
        let head = format!("function {}({}) {{ {opening}", ENTRIES[0], parameters.join(", "));
        let mut source = Source::default();
        source.read_inline(&format!("{head}{body}\n{closing}}}")).map_err(|error| {
            let start = error.range.start.saturating_sub(head.len()).min(body.len());
            TextError { range: start..body.ceil_char_boundary(start + 1), ..error }
        })?;
        let program = Program::new(source.modules, params, Vec::new(), Limits::USUAL).map_err(|fault| {
            TextError::new(range_of_line(body, fault.at.map_or(usize::MAX, |(_, line)| line)), fault.message)
        });
        program.map(|(program, _)| program)
    };
    let program = match compile("return (", ")") {
        Err(_) if body.contains("return") => compile("", ""),
        Err(error) if compile("", "").is_ok() => {
            let help = "write one expression without `;`, or add `return`".to_owned();
            Err(TextError { message: "this function returns nothing".to_owned(), ..error }.with_help(help))
        }
        as_expression => as_expression,
    }?;
    let name = name.to_owned();
    let id = program.hash() ^ xxhash_rust::xxh3::xxh3_64(name.as_bytes());
    Ok(Foreign::new(id.cast_signed(), move |arguments| {
        let list = json::list_of(arguments.iter().map(Value::borrowed)).to_string();
        let result = program.call(0, list.as_bytes(), |call| {
            let arguments = json::elements(&list).map(|text| call.read(text, 0)).collect::<Result<_, _>>()?;
            let mut text = Vec::new();
            call.write(call.entry(ENTRIES[0])?.call((Rest::<rquickjs::Value<'_>>(arguments),))?, 0, &mut text)?;
            Ok(json::value(&String::from_utf8_lossy(&text)).into_owned())
        });
        result.map_err(|fault| format!("`{name}`, {fault}"))
    }))
}
