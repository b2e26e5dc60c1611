//! Asks which run to attach to, and opens it in a tab.

use std::path::PathBuf;

use egui::{Context, Id, Key, Ui};
use weir_engine::{RunError, studio::Credentials};

use super::{Studio, dialogs::modal};
use crate::{
    editor::{
        Editor, Opened,
        disk::{self, File},
    },
    job::Job,
    theme::tokens,
    widgets::{self, draft},
};

/// What has been typed. The token is never saved.
pub struct Attaching {
    target: String,
    token: String,
    authorities: String,
    /// Whether to connect without waiting for the button.
    is_due: bool,
    job: Job<Result<Opened, RunError>>,
    failure: Option<String>,
}

impl Attaching {
    /// It connects at once, unless `target` is empty.
    pub fn to(target: &str) -> Attaching {
        let Credentials { token, authorities } = Credentials::from_environment();
        Attaching {
            target: target.to_owned(),
            token: token.unwrap_or_default(),
            authorities: authorities.map(|path| path.display().to_string()).unwrap_or_default(),
            is_due: !target.is_empty(),
            job: Job::default(),
            failure: None,
        }
    }

    fn connect(&mut self, ctx: &Context) {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let credentials =
            Credentials { token: given(&self.token), authorities: given(&self.authorities).map(PathBuf::from) };
        let (target, own) = (PathBuf::from(self.target.trim()), ctx.clone());
        self.job.start(ctx, move || Opened::attach(&own, target, credentials));
        self.failure = None;
    }

    /// Gives whether the user has cancelled.
    fn form(&mut self, ui: &mut Ui) -> bool {
        let field = |ui: &mut Ui, name: &str, text: &mut String, hint: &str, is_secret: bool| {
            let label = widgets::caption(ui, name);
            let edit = draft::line(ui, Id::unique(("attach", name)), text, hint)
                .password(is_secret)
                .desired_width(f32::INFINITY);
            ui.add(edit).labelled_by(label.id)
        };
        let target = field(ui, "State folder or URL", &mut self.target, "ssh://host/var/lib/weir/alerts", false);
        self.is_due |= ui.input(|input| input.key_pressed(Key::Enter));
        if ui.memory(|memory| memory.focused().is_none()) && self.target.is_empty() {
            target.request_focus();
        }
        widgets::help(
            ui,
            "A folder on this machine, `ssh://host/folder`, or `weirs://host:port` for a run with `--control`.",
        );
        if self.target.trim().starts_with("weir") && self.target.contains("://") {
            field(ui, "Token", &mut self.token, "", true);
        }
        if self.target.trim().starts_with("weirs://") {
            field(ui, "Authority to trust", &mut self.authorities, "a PEM file; by default the system's", false);
        }
        match &self.failure {
            Some(failure) => widgets::remark(ui, ("x-circle", tokens(ui).error), failure),
            None if self.job.is_running() => drop(widgets::help(ui, "Connecting…")),
            None => {}
        }
        ui.add_space(8.0);
        widgets::row_from_right(ui, |ui| {
            let button = ui.add_enabled_ui(!self.target.trim().is_empty(), |ui| {
                widgets::primary_button(ui, "broadcast", "Attach")
            });
            self.is_due |= button.inner.clicked();
            ui.button("Cancel").clicked()
        })
    }
}

impl Studio {
    /// Draws the dialog, and returns whether it stays open.
    pub(super) fn attach_dialog(&mut self, ctx: &Context, attaching: &mut Attaching) -> bool {
        let is_cancelled = modal(ctx, "Attach to a run", 480.0, |ui| attaching.form(ui)) != Some(false);
        if std::mem::take(&mut attaching.is_due) && !attaching.target.trim().is_empty() {
            attaching.connect(ctx);
        }
        match attaching.job.take() {
            Some(Ok(opened)) => {
                let mut editor =
                    Editor::new(opened.text.clone(), File::untitled(disk::absolute(".".as_ref()), &opened.text));
                editor.show_edition(opened);
                self.add_tab(editor);
                return false;
            }
            Some(Err(error)) => attaching.failure = Some(error.to_string()),
            None => {}
        }
        !is_cancelled
    }
}
