//! How a supervisor goes from one edition to the next: at a reload, and at the order of a control socket.

use std::path::Path;

use weir_core::fault::RunError;

use super::{Supervisor, SupervisorOptions};
use crate::{
    control::{Control, ControlOptions, Order, Running},
    debug::Edition,
    history::{Arrival, Cause, Deployment, FlightRecorder},
    plan::Pipeline,
    runtime::{Run, RunOptions, Setting},
    service::{
        Launch, Recorder,
        loader::{Loaded, Loader},
        notices::Notices,
        recovery::{About, Phase},
    },
};

/// The edition that was deployed last, unless the run's own file has changed since.
pub(super) fn to_go_on_with(
    file: &Pipeline,
    launch: Option<&Launch>,
    options: &SupervisorOptions,
    notices: &mut Notices,
) -> Result<Loaded, RunError> {
    let last = options
        .state
        .as_ref()
        .filter(|_| options.keep.is_some())
        .and_then(|state| FlightRecorder::last_edition(state.path()));
    let (Some(launch), Some(replaces), Some(last)) = (launch, last.as_ref().and_then(|last| last.replaces), last)
    else {
        return Ok((file.clone(), None));
    };
    let number = last.log.edition;
    if replaces != launch.digest {
        notices.warn(format!("the pipeline's file has changed since edition {number} was deployed, so the file runs"));
        return Ok((file.clone(), None));
    }
    let deployment = Deployment { sources: last.sources(), replaces };
    let deployed = launch.deployed(&deployment.sources)?;
    let unfit = |error| {
        format!("the deployed edition {number} cannot run: {error}; to run the file instead, change it in any way")
    };
    deployed.runnable_plan().map_err(|error| RunError::new(unfit(error)))?;
    notices.info(format!("Going on with the deployed edition {number}, in the place of the pipeline's file"));
    Ok((deployed, Some(deployment)))
}

impl Supervisor {
    /// Looks out for changes to the files and tables of the pipeline that runs.
    pub(super) fn watch(&mut self, loaded: &Loaded) -> Result<(), RunError> {
        let start = |launch| Loader::start(loaded, launch, &self.about, &self.context.input_store, self.watches);
        self.loader = self.launch.as_ref().map(start).transpose()?.flatten();
        Ok(())
    }

    fn running(&self) -> Running {
        Running {
            number: self.context.flight.as_ref().map_or(0, FlightRecorder::edition),
            edition: Edition::as_it_is(&self.context.pipeline),
            about: self.about.clone(),
        }
    }

    pub(super) fn serve(&mut self, state: &Path, options: ControlOptions) -> Result<(), RunError> {
        let Some(launch) = self.launch.clone() else { return Ok(()) };
        let control = Control::serve(state, options, launch, self.context.input_store.clone(), self.running())?;
        control.publish(|| (self.report(), self.probe()));
        self.control = Some(control);
        self.listen();
        Ok(())
    }

    /// Passes on what the history and the control socket have to say, and gives the socket the latest figures.
    pub(super) fn listen(&mut self) {
        self.context
            .flight
            .iter()
            .flat_map(FlightRecorder::take_warnings)
            .for_each(|warning| self.notices.warn(warning));
        if let Some(control) = &self.control {
            self.notices.unread.extend(control.take_notices());
            control.publish(|| (self.report(), self.probe()));
        }
    }

    /// Brings the history within its limits before the run ends.
    pub(super) fn tidy(&mut self) {
        self.context.flight.iter().for_each(|flight| flight.shelf().tidy(&|| false));
    }

    /// Carries out a deployment or a rollback, if one is waiting.
    pub(super) fn obey(&mut self) -> Result<(), RunError> {
        let Some(Order { loaded, fetched, launch, arrival, over, done }) =
            self.control.as_ref().and_then(Control::next_order)
        else {
            return Ok(());
        };
        if over != self.running().version() {
            _ = done.send(Err(RunError::new("the pipeline that runs has changed meanwhile; look at the edit again")));
            return Ok(());
        }
        self.context.be_patient();
        self.launch = Some(launch);
        let swapped = self.swap(fetched, arrival).and_then(|()| self.watch(&(loaded, self.context.deployment.clone())));
        _ = done.send(swapped.clone().map(|()| self.running().number));
        swapped
    }

    pub(super) fn swap(&mut self, edited: Pipeline, arrival: Arrival) -> Result<(), RunError> {
        self.save(Phase::Stopped)?;
        let edit = self.context.edit(self.run.checkpoint()?, edited)?;
        let about = About::of(&self.context.pipeline, self.context.recorder.as_ref().map_or(0, Recorder::epochs))?;
        self.context.deployment.clone_from(&arrival.deployment);
        let Arrival { cause, by, .. } = arrival.clone();
        if let Some(flight) = &mut self.context.flight {
            flight.begin((&self.context.pipeline, about.digest), arrival, Some(&edit))?;
        }
        self.notices.listen_to(&self.run);
        let (mut previous_sinks, printer) = self.run.hand_over();
        for warning in edit.warning.iter().chain(&edit.pass_sinks_on(&mut previous_sinks)?) {
            self.notices.warn(warning);
        }
        self.context.streams.be_patient();
        let setting = Setting { previous_sinks, printer: Some(printer), ..self.context.setting() };
        let options = RunOptions { setting, ..self.context.options.copy() };
        self.run = Run::resume(&self.context.pipeline, options, &edit.carried.checkpoint)?;
        let before = std::mem::replace(&mut self.about, about);
        self.save_afresh()?;
        if self.context.recorder.is_none() && self.context.epoch.is_none() {
            self.about.delete_tables_of(&before, &self.context.input_store.tables);
        }
        self.probe.iter_mut().for_each(|probe| probe.restart());
        self.control.iter().for_each(|control| control.announce(self.running()));
        let number = self.context.flight.as_ref().map_or(0, FlightRecorder::edition);
        let news = match cause {
            Cause::Deploy => format!("Edition {number} was deployed by {by}{}", edit.summary()),
            Cause::Rollback => format!("Edition {number} is a rollback by {by}{}", edit.summary()),
            _ => format!("Reloaded the pipeline{}", edit.summary()),
        };
        if edit.loses_state() {
            self.notices.warn(news)
        } else {
            self.notices.info(news)
        }
        Ok(())
    }
}
