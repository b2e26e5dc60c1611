//! Checks the data windows of one stream.

use weir_core::{
    event::{Value, time::MILLISECOND},
    expr::{Ast, Node},
};

use super::{Compiler, each, scope::RowScope};
use crate::epl::{
    plan::{Batching, Unique, Window},
    syntax::{WindowName, WindowSyntax},
};

impl Compiler<'_> {
    pub(super) fn window(&mut self, all: &[WindowSyntax], scope: &mut RowScope<'_>) -> Option<Window> {
        let mut window = Window::default();
        each(all.iter().enumerate(), |(place, one)| {
            if one.name == WindowName::GroupWin && (place > 0 || all.len() == 1) {
                return self.refuse(
                    &one.range,
                    "`groupwin` goes first, before the window that each key is to have",
                    "",
                );
            }
            self.add_window(one, &mut window, scope)
        })?;
        Some(window)
    }

    fn add_window(&mut self, syntax: &WindowSyntax, window: &mut Window, scope: &mut RowScope<'_>) -> Option<()> {
        let arguments = &syntax.arguments[..];
        let mut keys = || each(arguments, |key| self.checker.compile(key, scope));
        match (syntax.name, arguments) {
            (WindowName::GroupWin, [_, ..]) => window.pane_by = keys()?,
            (WindowName::Unique, [_, ..]) => window.unique.push(Unique { keys: keys()?, keeps_first: false }),
            (WindowName::FirstUnique, [_, ..]) => window.unique.push(Unique { keys: keys()?, keeps_first: true }),
            (WindowName::Time, [period]) => window.time = window.time.into_iter().chain([self.period(period)?]).min(),
            (WindowName::Length, [count]) => window.length = window.length.into_iter().chain([self.size(count)?]).min(),
            (WindowName::LastEvent, []) => window.length = Some(1),
            (WindowName::KeepAll, []) => {}
            (WindowName::TimeBatch | WindowName::LengthBatch, _) if window.batch.is_some() => {
                return self.refuse(&syntax.range, "a stream can have only one batch window", "");
            }
            (WindowName::LengthBatch, [count]) => window.batch = Some(Batching::Length(self.size(count)?)),
            (WindowName::TimeBatch, [period, options @ ..]) if options.len() <= 2 => {
                window.batch = Some(self.time_batch(period, options)?);
            }
            (name, _) => {
                let wanted = match name {
                    WindowName::GroupWin | WindowName::Unique | WindowName::FirstUnique => "one or more keys",
                    WindowName::Time => "one duration",
                    WindowName::TimeBatch => "a duration, and then perhaps a reference point and flags",
                    WindowName::Length | WindowName::LengthBatch => "one count",
                    WindowName::LastEvent | WindowName::KeepAll => "no arguments",
                };
                return self.refuse(&syntax.range, format!("this window takes {wanted}"), "");
            }
        }
        Some(())
    }

    fn size(&mut self, count: &Ast) -> Option<usize> {
        self.count(count, 1).map(|count| count as usize)
    }

    fn time_batch(&mut self, period: &Ast, options: &[Ast]) -> Option<Batching> {
        let period = self.period(period)?;
        let mut anchor = None;
        let mut forces_update = false;
        let mut starts_eagerly = false;
        for option in options {
            let Node::Literal(Value::String(flags)) = &option.node else {
                let point = i128::from(self.count(option, i64::MIN)?) * i128::from(MILLISECOND);
                anchor = Some(point.rem_euclid(period.into()) as i64);
                continue;
            };
            for flag in flags.split(',').map(str::trim).filter(|flag| !flag.is_empty()) {
                match flag.to_uppercase().as_str() {
                    "FORCE_UPDATE" => forces_update = true,
                    "START_EAGER" => (forces_update, starts_eagerly) = (true, true),
                    _ => {
                        let help = "the flags are FORCE_UPDATE and START_EAGER";
                        return self.refuse(&option.range, format!("there is no flag `{flag}`"), help);
                    }
                }
            }
        }
        Some(Batching::Time { period, anchor, forces_update, starts_eagerly })
    }
}
