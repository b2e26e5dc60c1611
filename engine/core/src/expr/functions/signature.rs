//! A function's parameters and result, read from its written signature.

use std::borrow::Cow;

use super::{
    Args, Body, Definition, EvalResult, Nature, Preparation, Prepared, arguments::check_length, numbers::real,
};
use crate::{
    event::Value,
    expr::{
        pattern::Needles,
        term::{BOOL, BYTES, DECIMAL, FLOAT, INT, JSON, STRING, TIMESTAMP, Term, Ty},
    },
};

/// What a parameter accepts, or a function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Of(Ty),
    /// An int or a float. As a result, the widest of the `number` arguments.
    Number,
    List,
    /// A `json` value, whichever it turns out to be.
    ListOrText,
    Any,
    /// All arguments of this kind are converted to one common type. A result of this kind has that type too.
    Same,
    /// All arguments can be compared with the first.
    Comparable,
    /// Something costly to read, which is read only once if it is constant.
    Prepared(Preparation),
}

#[derive(Debug)]
pub struct Parameter {
    pub kind: Kind,
    pub takes_null: bool,
}

pub struct Function {
    pub group: &'static str,
    pub names: Vec<&'static str>,
    pub parameters: Vec<Parameter>,
    pub returns: Kind,
    required: usize,
    repeats: bool,
    preparations: Vec<(usize, Preparation)>,
    pub(super) definition: &'static Definition,
}

impl Function {
    pub(super) fn read(group: &'static str, definition: &'static Definition) -> Function {
        let (names, rest) = definition.signature.split_once('(').expect("a signature has parameters");
        let (list, returns) = rest.split_once(") -> ").expect("a signature has a result");
        let written: Vec<&str> = list.split(", ").filter(|parameter| !parameter.is_empty()).collect();
        let parameter = |written: &&str| {
            let (_, ty) = written.split_once(": ").expect("a parameter has a type");
            Parameter { kind: kind(ty.trim_end_matches([']', '.', '?'])), takes_null: ty.contains('?') }
        };
        let parameters: Vec<Parameter> = written.iter().map(parameter).collect();
        let preparations = parameters.iter().enumerate().filter_map(|(index, parameter)| match parameter.kind {
            Kind::Prepared(preparation) => Some((index, preparation)),
            _ => None,
        });
        Function {
            group,
            names: names.split('|').collect(),
            returns: kind(returns),
            required: written.iter().filter(|parameter| !parameter.starts_with('[')).count(),
            repeats: list.contains("..."),
            preparations: preparations.collect(),
            parameters,
            definition,
        }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn help(&self) -> &'static str {
        self.definition.help
    }

    /// An expression, and its value as JSON. Both are empty for a function that only an aggregate's call stands for.
    pub fn example(&self) -> (&'static str, &'static str) {
        self.definition.example.split_once(" → ").unwrap_or_default()
    }

    /// The signature under one of its names, as users read it.
    pub fn usage(&self, name: &str) -> String {
        let written = self.definition.signature.trim_start_matches(|c| c != '(');
        format!(
            "{name}{}",
            written
                .replace('?', "")
                .replace("same", "any")
                .replace("comparable", "any")
                .replace("whole ", "")
                .replace("caseless ", "")
                .replace("layout", "format")
        )
    }

    /// Whether its results are new text, and never a part of an argument.
    pub fn writes_text(&self) -> bool {
        matches!(self.definition.body, Body::Writes(_) | Body::Rewrite(_))
    }

    /// Whether a time counts only down to some part of its date or clock.
    pub fn is_stepwise(&self) -> bool {
        self.definition.nature == Nature::Stepwise
    }

    /// Whether a call might fail, given its constants that are `prepared`.
    pub fn can_fail(&self, prepared: &[(usize, Prepared)]) -> bool {
        !(matches!(self.definition.nature, Nature::Sure | Nature::Seeking) && self.is_prepared_by(prepared))
    }

    #[inline]
    pub(super) fn is_prepared_by(&self, prepared: &[(usize, Prepared)]) -> bool {
        prepared.len() == self.preparations.len()
    }

    /// If the call tests its first argument, the needles without which it is false.
    pub fn needles(&self, args: &[Term], prepared: &[(usize, Prepared)]) -> Option<Needles> {
        let is_known = |arg: &Term| arg.as_constant().is_some_and(|value| !value.is_null());
        if self.definition.nature != Nature::Seeking || !args[1..].iter().all(is_known) {
            return None;
        }
        match prepared {
            [(_, Prepared::Regex(pattern))] => pattern.needles(),
            _ => Needles::new([args[1].as_constant()?.as_str()?.as_bytes()]),
        }
    }

    pub fn takes(&self, arguments: usize) -> bool {
        arguments >= self.required && (self.repeats || arguments <= self.parameters.len())
    }

    #[inline]
    pub fn parameter(&self, index: usize) -> &Parameter {
        &self.parameters[index.min(self.parameters.len() - 1)]
    }

    /// Reads the costly arguments that are known and not `done`. `argument` gives null for one that is left out.
    /// An error names the argument at fault.
    pub fn prepare<'v>(
        &self,
        argument: &dyn Fn(usize) -> Option<&'v Value<'v>>,
        done: &[(usize, Prepared)],
    ) -> Result<Vec<(usize, Prepared)>, (usize, String)> {
        let mut prepared = Vec::new();
        for (index, preparation) in self.preparations.iter().copied() {
            if done.iter().any(|(known, _)| *known == index) {
                continue;
            }
            let option = if preparation.has_option() { argument(self.option_index(index)) } else { Some(&Value::Null) };
            if let Some((value, option)) = argument(index).filter(|value| !value.is_null()).zip(option) {
                prepared.push((index, preparation.read(value, option.as_str()).map_err(|why| (index, why))?));
            }
        }
        Ok(prepared)
    }

    /// A pattern's flags or escape are the last parameter, if that is optional text.
    fn option_index(&self, prepared: usize) -> usize {
        let last = self.parameters.len() - 1;
        let is_option = last > prepared && last >= self.required && self.parameters[last].kind == Kind::Of(STRING);
        if is_option { last } else { usize::MAX }
    }

    #[inline]
    pub fn call<'a>(&self, values: &mut [Value<'a>], prepared: &[(usize, Prepared)]) -> EvalResult<'a> {
        if values.iter().enumerate().any(|(index, value)| value.is_null() && !self.parameter(index).takes_null) {
            return Ok(Value::Null);
        }
        let mut just_read = Vec::new();
        if !self.is_prepared_by(prepared) {
            just_read =
                self.prepare(&|index| values.get(index).or(Some(&Value::Null)), prepared).map_err(|(_, why)| why)?;
        }
        let mut args = Args { values, prepared: [prepared, &just_read] };
        let result = match self.definition.body {
            Body::Values(body) => body(&mut args)?,
            Body::Real(function) => real(self.name(), &args, function)?,
            Body::Writes(write) => {
                let mut text = String::new();
                write(&args, &mut text)?;
                return Ok(text.into());
            }
            Body::Rewrite(rewrite) => {
                let mut text = String::new();
                rewrite(args.text(0), &mut text);
                return Ok(text.into());
            }
        };
        if let Value::String(Cow::Owned(text)) | Value::Json(Cow::Owned(text)) = &result {
            check_length(text.len())?;
        }
        Ok(result)
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

fn kind(name: &str) -> Kind {
    match name {
        "bool" => Kind::Of(BOOL),
        "int" => Kind::Of(INT),
        "float" => Kind::Of(FLOAT),
        "decimal" => Kind::Of(DECIMAL),
        "bytes" => Kind::Of(BYTES),
        "string" => Kind::Of(STRING),
        "timestamp" => Kind::Of(TIMESTAMP),
        "json" => Kind::Of(JSON),
        "duration" => Kind::Of(Ty::Duration),
        "number" => Kind::Number,
        "list" => Kind::List,
        "list or text" => Kind::ListOrText,
        "any" | "lambda" => Kind::Any,
        "same" => Kind::Same,
        "comparable" => Kind::Comparable,
        other => Kind::Prepared(Preparation::named(other)),
    }
}
