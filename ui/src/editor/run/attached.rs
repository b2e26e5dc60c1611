//! A run elsewhere that the editor is attached to. What plays is a muted copy, which follows that run's journals.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use egui::Context;
use weir_engine::{
    LoadOptions, Pipeline, RunError, Session, SessionOptions, SessionState,
    studio::{Change, Client, Credentials, History, Preview, RunStatus, Start},
};

use super::{Edition, Request, Run};
use crate::{editor::Editor, job::Job};

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// One edition of the run, ready to be shown.
pub struct Opened {
    client: Client,
    history: History,
    number: u64,
    pub text: String,
    pub options: LoadOptions,
    pipeline: Pipeline,
    session: Session,
}

impl Opened {
    /// Connects, and opens the edition that runs. It blocks.
    pub fn attach(ctx: &Context, target: PathBuf, credentials: Credentials) -> Result<Opened, RunError> {
        let client = Client::new(&target, credentials)?;
        Opened::edition(ctx, &client, client.history()?, None, Start::Present)
    }

    /// By default, the edition that ran where `start` is.
    fn edition(
        ctx: &Context,
        client: &Client,
        history: History,
        number: Option<u64>,
        start: Start,
    ) -> Result<Opened, RunError> {
        history.first_kept()?;
        let number =
            number.unwrap_or_else(|| history.edition_at(if let Start::Near(time) = start { time } else { i64::MAX }));
        let (text, options) = history.source_of(number)?;
        let ctx = ctx.clone();
        let mut session_options = SessionOptions::default();
        session_options.on_change = Box::new(move || ctx.request_repaint());
        let session = Session::of_history(&history, number, start, session_options)?;
        Ok(Opened {
            client: client.clone(),
            pipeline: Pipeline::parse(&text, &options),
            history,
            number,
            text,
            options,
            session,
        })
    }
}

/// A deployment that the user is looking over.
#[derive(Default)]
pub struct Deployment {
    pub is_rollback: bool,
    job: Job<Result<(Change, Preview), String>>,
    /// Dropping it tells the run to stop comparing.
    asker: Arc<()>,
    pub preview: Option<Result<(Change, Preview), String>>,
}

pub struct Attached {
    pub client: Client,
    history: History,
    /// The number of the edition that is shown.
    pub edition: u64,
    /// How the run stands, or why that isn't known. `None` until it has first been asked.
    pub status: Option<Result<RunStatus, String>>,
    looking: Job<(Result<RunStatus, String>, Option<History>)>,
    looked_at: Option<Instant>,
    /// The edition that is being opened, and what is then to be done in it.
    opening: Job<Result<Opened, RunError>>,
    then: Option<Request>,
    pub deployment: Option<Deployment>,
    /// An order that is on its way. It gives what to tell the user, and whether the edits now run.
    ordering: Job<Result<(String, bool), String>>,
    /// Whether the document's edits have been deployed, so that another edition may take their place.
    are_edits_spent: bool,
}

impl Attached {
    /// The number of the edition that runs, or that ran last.
    pub fn latest(&self) -> u64 {
        self.history.latest()
    }

    pub fn can_deploy(&self) -> bool {
        matches!(self.status, Some(Ok(_))) && self.client.may_deploy() && !self.ordering.is_running()
    }

    pub fn is_busy(&self) -> bool {
        self.opening.is_running() || self.ordering.is_running()
    }

    fn open(&mut self, ctx: &Context, number: Option<u64>, start: Start, then: Request) {
        let (client, history, own) = (self.client.clone(), self.history.clone(), ctx.clone());
        self.opening.start(ctx, move || Opened::edition(&own, &client, history.read_again()?, number, start));
        self.then = Some(then);
    }

    fn look(&mut self, ctx: &Context) {
        if let Some((status, history)) = self.looking.take() {
            self.status = Some(status);
            history.into_iter().for_each(|history| self.history = history);
            self.looked_at = Some(Instant::now());
        }
        if !self.looking.is_running() && self.looked_at.is_none_or(|at| at.elapsed() >= LOOK_INTERVAL) {
            let (client, history) = (self.client.clone(), self.history.clone());
            self.looking.start(ctx, move || {
                // An edition can be replayed only once its first checkpoint is there too.
                let is_outdated =
                    history.is_outdated() == Ok(true) || history.kept_editions().last() != Some(history.latest());
                (
                    client.status().map_err(|error| error.to_string()),
                    is_outdated.then(|| history.read_again().ok()).flatten(),
                )
            });
        }
        ctx.request_repaint_after(LOOK_INTERVAL);
    }

    /// Asks the run what deploying the pipeline would do, or with `None` what a rollback would.
    pub fn review(&mut self, ctx: &Context, pipeline: Option<Pipeline>) {
        let mut deployment = Deployment { is_rollback: pipeline.is_none(), ..Deployment::default() };
        let (client, asker) = (self.client.clone(), Arc::downgrade(&deployment.asker));
        let preview = move || {
            let change = pipeline.as_ref().map_or(Ok(Change::back(None)), Change::to)?;
            client.preview(&change, &|| asker.strong_count() > 0).map(|preview| (change, preview))
        };
        deployment.job.start(ctx, move || preview().map_err(|error| error.to_string()));
        self.deployment = Some(deployment);
    }

    /// Carries out the deployment that has been reviewed, or only runs it in the shadow.
    pub fn deploy(&mut self, ctx: &Context, is_shadow: bool) {
        let Some(Deployment { preview: Some(Ok((change, preview))), is_rollback, .. }) = self.deployment.take() else {
            return;
        };
        let client = self.client.clone();
        let order = move || match is_shadow {
            true => {
                client.shadow(Some(&change)).map(|()| ("Your edits run in the shadow now, muted.".to_owned(), false))
            }
            false => client
                .apply(&change, &preview)
                .map(|line| (format!("Edition {} runs now.", line.edition), !is_rollback)),
        };
        self.ordering.start(ctx, move || order().map_err(|error| error.to_string()));
    }

    pub fn end_shadow(&mut self, ctx: &Context) {
        let client = self.client.clone();
        self.ordering.start(ctx, move || {
            client.shadow(None).map(|()| ("The shadow has ended.".to_owned(), false)).map_err(|error| error.to_string())
        });
    }
}

impl Editor {
    /// Shows an edition of the run that it is attached to, in the place of what it had.
    pub fn show_edition(&mut self, opened: Opened) {
        let Opened { client, history, number, text, options, pipeline, session } = opened;
        self.file.kept = Some(options);
        self.file.saved.clone_from(&text);
        self.set_text(text);
        self.recheck();
        let attached = self.run.attached.get_or_insert_with(|| Attached {
            client,
            history: history.clone(),
            edition: number,
            status: None,
            looking: Job::default(),
            looked_at: None,
            opening: Job::default(),
            then: None,
            deployment: None,
            ordering: Job::default(),
            are_edits_spent: false,
        });
        attached.history = history;
        attached.edition = number;
        attached.are_edits_spent = false;
        self.run.request = Some(attached.then.take().unwrap_or(Request::Play));
        self.run.session().into_iter().for_each(|old| old.pause());
        self.run.adopt(session, Edition { pipeline: &pipeline, stamp: pipeline.stamp(), logic: &self.logic });
    }

    /// Goes to the present of the run that it is attached to.
    pub fn go_live(&mut self, ctx: &Context) {
        let has_edits = self.has_unsaved_changes();
        match &mut self.run.attached {
            Some(attached) if has_edits && attached.edition == attached.latest() => {
                self.run.session().into_iter().for_each(|session| session.seek(i64::MAX));
            }
            Some(_) if has_edits => self.complain(HAS_EDITS),
            Some(attached) => attached.open(ctx, None, Start::Present, Request::Play),
            None => {}
        }
    }

    /// Keeps up with the run that it is attached to, and goes over to another edition when a move leads there.
    pub(in crate::editor) fn follow_attached(&mut self, ctx: &Context) {
        let has_edits = self.has_unsaved_changes();
        let Run { attached: Some(attached), request, playback, .. } = &mut self.run else { return };
        attached.look(ctx);
        if let Some(deployment) = &mut attached.deployment {
            deployment.preview = deployment.job.take().or(deployment.preview.take());
        }
        let is_free = !has_edits || attached.are_edits_spent;
        let next = attached.history.kept_editions().find(|number| *number > attached.edition);
        let state = playback.as_ref().map(|playback| &playback.snapshot.state);
        // A copy that knew of no end when it was opened must not play on beyond one.
        let has_ended = next.is_some() && playback.as_ref().is_some_and(|playback| playback.is_open_ended);
        let mut news = None;
        match *request {
            _ if attached.opening.is_running() => {}
            Some(Request::Seek(time)) if has_ended || attached.history.edition_at(time) != attached.edition => {
                *request = None;
                match is_free {
                    true => attached.open(ctx, None, Start::Near(time), Request::Seek(time)),
                    false => news = Some(Err(HAS_EDITS.to_owned())),
                }
            }
            _ if has_ended => match state {
                Some(SessionState::Playing) if !is_free => {
                    playback.iter().for_each(|playback| playback.session.pause());
                    news = Some(Err(format!("Edition {} runs there now. {HAS_EDITS}", attached.latest())));
                }
                Some(state) if is_free && (*state == SessionState::Playing || attached.are_edits_spent) => {
                    attached.open(ctx, None, Start::Present, Request::Play)
                }
                _ => {}
            },
            _ => {}
        }
        match attached.ordering.take() {
            Some(Ok((words, runs))) => {
                attached.are_edits_spent |= runs;
                attached.looked_at = None;
                news = Some(Ok(words));
            }
            Some(Err(why)) => news = Some(Err(why)),
            None => {}
        }
        let notice = self.notice.clone();
        match attached.opening.take() {
            Some(Ok(opened)) => {
                self.show_edition(opened);
                self.notice = notice;
            }
            Some(Err(error)) => {
                attached.are_edits_spent = false;
                playback.iter().for_each(|playback| playback.session.pause());
                news = Some(Err(error.to_string()));
            }
            None => {}
        }
        match news {
            Some(Ok(words)) => self.inform(words),
            Some(Err(why)) => self.complain(why),
            None => {}
        }
    }

    /// Goes to the beginning of the edition after the one that is shown.
    pub fn show_next_edition(&mut self, ctx: &Context) {
        match (self.has_unsaved_changes(), &mut self.run.attached) {
            (true, _) => self.complain(HAS_EDITS),
            (false, Some(attached)) => {
                let next = attached.history.kept_editions().find(|number| *number > attached.edition);
                attached.open(ctx, next, Start::Near(i64::MIN), Request::Play);
            }
            (false, None) => {}
        }
    }
}

const HAS_EDITS: &str = "Another edition would take the place of your edits, so apply or undo them first.";
