//! `weir run`.

use std::{
    num::NonZeroUsize,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use signal_hook::consts::{SIGINT, SIGTERM};
use weir_engine::{Notice, RECORDED_PIPELINE, Report, RunError, StateFolder, Status, Supervisor, SupervisorOptions};

use crate::{Exit, check, cli::RunArguments, console, metrics::Metrics, progress::Progress, stats, summary};

const STANDBY_INTERVAL: Duration = Duration::from_millis(100);

pub fn run(arguments: &RunArguments) -> Exit {
    let mut options = SupervisorOptions::default();
    // A standby reads the pipeline only when its turn has come, so that it takes over the latest.
    match arguments.state.as_deref().map(|folder| claim(folder, arguments.standby)).transpose() {
        Ok(state) => options.state = state,
        Err(reason) => return console::fail(Exit::Failed, reason),
    }
    let mut load_options = arguments.params.load_options();
    load_options.threads = arguments.threads.map(NonZeroUsize::get);
    load_options.replay.clone_from(&arguments.replay);
    let recorded = || arguments.replay.clone().unwrap_or_default().join(RECORDED_PIPELINE);
    let file = arguments.file.clone().unwrap_or_else(recorded);
    let Some(pipeline) = check::load(&file, &load_options) else { return Exit::Wrong };

    let mut metrics = match arguments.metrics.map(|address| Metrics::serve(address, arguments.quiet)).transpose() {
        Ok(metrics) => metrics,
        Err(reason) => return console::fail(Exit::Failed, reason),
    };

    let mut progress = Progress::new(!arguments.quiet);
    options.run.threads = load_options.threads;
    options.run.batch_size = arguments.batch_size.map(NonZeroUsize::get);
    options.run.speed = arguments.speed;
    options.run.stdout = progress.stdout();
    options.checkpoint_every = arguments.checkpoint_every;
    options.record.clone_from(&arguments.record);
    options.watch = arguments.watch;
    let signal = catch_signals();
    let mut run = match Supervisor::start(&pipeline, options) {
        Ok(run) => run,
        Err(error) => return failed(&error),
    };
    let result = loop {
        tell(&mut run, &progress, arguments.quiet);
        match run.advance() {
            Ok(Status::Running) if signal.load(Ordering::Relaxed) != 0 => break run.stop().map(|()| Status::Running),
            Ok(Status::Running) => {
                progress.update(|| run.report());
                metrics.iter_mut().for_each(|metrics| metrics.update(|| run.report()));
            }
            other => break other,
        }
    };
    tell(&mut run, &progress, arguments.quiet);
    let report = run.report();
    drop((progress, run));

    // Being stopped is how a live run ends, and a run with state has lost nothing by it.
    let may_be_stopped = arguments.state.is_some() || pipeline.is_live();
    // The process ends next, and freeing a thousand nodes one by one would take as long as a short run.
    std::mem::forget(pipeline);
    let exit = conclude(arguments, &report, &result);
    if result == Ok(Status::Running) && !may_be_stopped {
        // Dying of the signal, once the sinks are tidy, tells a calling shell to stop too.
        let _ = signal_hook::low_level::emulate_default_handler(signal.load(Ordering::Relaxed) as i32);
        return Exit::Failed;
    }
    exit
}

fn conclude(arguments: &RunArguments, report: &Report, result: &Result<Status, RunError>) -> Exit {
    let is_cut_off = result.as_ref().is_err_and(RunError::is_closed_pipe);
    if !arguments.quiet && !is_cut_off {
        console::say(summary::table(report));
    }
    if let Some(path) = &arguments.stats
        && let Err(error) = std::fs::write(path, format!("{:#}\n", stats::to_json(report)))
    {
        return console::fail(Exit::Failed, format_args!("cannot write {}: {error}", path.display()));
    }
    match result {
        Err(error) => failed(error),
        Ok(status) => {
            summary::warn_of_shed(report);
            let is_unhandled = summary::warn_of_unhandled(report) | summary::warn_of_rejects(report);
            if is_unhandled && *status == Status::Finished { Exit::Unhandled } else { Exit::Complete }
        }
    }
}

fn claim(folder: &Path, waits: bool) -> Result<StateFolder, String> {
    let mut has_said_so = false;
    loop {
        match StateFolder::claim(folder).map_err(|error| error.to_string())? {
            Some(state) => return Ok(state),
            None if !waits => {
                return Err(format!("another run is using {}; with --standby this one waits for it", folder.display()));
            }
            None if has_said_so => std::thread::sleep(STANDBY_INTERVAL),
            None => {
                console::say(format_args!("Standing by while another run uses {}", folder.display()));
                has_said_so = true;
            }
        }
    }
}

fn tell(run: &mut Supervisor, progress: &Progress, is_quiet: bool) {
    for notice in run.take_notices() {
        progress.make_way(|| match notice {
            Notice::Warning(text) => console::warn(console::printable(&text)),
            Notice::Refused(problems) => {
                problems.iter().for_each(check::show);
                console::warn("the edit has errors, so the pipeline runs on as it was");
            }
            Notice::Info(text) if !is_quiet => console::say(console::printable(&text)),
            _ => {}
        });
    }
}

fn failed(error: &RunError) -> Exit {
    if error.is_closed_pipe() { Exit::Complete } else { console::fail(Exit::Failed, error) }
}

/// Holds the number of the first SIGINT or SIGTERM, so that the run can remove its half-written files. A second one kills.
fn catch_signals() -> Arc<AtomicUsize> {
    let (caught, is_second) = (Arc::<AtomicUsize>::default(), Arc::default());
    for signal in [SIGINT, SIGTERM] {
        // If a handler can't be set, the signal keeps its usual effect.
        let _ = signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_second));
        let _ = signal_hook::flag::register(signal, Arc::clone(&is_second));
        let _ = signal_hook::flag::register_usize(signal, caught.clone(), signal as usize);
    }
    caught
}
