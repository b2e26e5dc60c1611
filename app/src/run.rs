//! `weir run`.

use std::{
    io::{self, IsTerminal, Read},
    num::NonZeroUsize,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use signal_hook::consts::{SIGINT, SIGTERM};
use weir_engine::{
    LoadOptions, Notice, Pipeline, Report, RunError, RunOptions, StateFolder, Status, Supervisor, SupervisorOptions,
    studio::{ControlOptions, RECORDED_PIPELINE, Standby},
};

use crate::{
    Exit, check, cli::RunArguments, console, held_output::HeldOutput, metrics::Metrics, progress::Progress, summary,
};

const STANDBY_INTERVAL: Duration = Duration::from_millis(20);

/// What `weir sql` runs in the place of a pipeline's file.
pub struct MadeUp<'a> {
    pub text: String,
    /// Shows the problems, and says whether none is an error.
    pub is_sound: &'a dyn Fn(&Pipeline) -> bool,
    /// Takes what is printed, in the place of the standard output.
    pub output: Option<HeldOutput>,
}

pub fn run(arguments: &RunArguments, made_up: Option<&MadeUp<'_>>) -> Exit {
    // A standby must not find out only when its turn has come.
    if let Err(why) = control_options(arguments).check() {
        return console::fail(Exit::Wrong, why);
    }
    if arguments.state.is_some() || arguments.watch {
        outlast_hangups();
    }
    let mut signal = None;
    let sampled = load_with_samples(arguments, made_up);
    if let Some(exit) = sampled.as_ref().and_then(|pipeline| run_on_samples(arguments, pipeline, made_up, &mut signal))
    {
        // The process ends next, and freeing all that it holds would only take time.
        std::mem::forget(sampled);
        return exit;
    }
    let mut checked = sampled.map(Pipeline::surveyed_whole);
    // A run that is resumed may have only an earlier input to complete. The next one then takes this process's.
    let mut run = || run_once(arguments, checked.take(), made_up, &mut signal);
    run().or_else(run).unwrap_or(Exit::Failed)
}

fn load_options(arguments: &RunArguments) -> LoadOptions {
    let mut options = arguments.params.load_options();
    options.threads = arguments.threads.map(NonZeroUsize::get);
    options.replay.clone_from(&arguments.replay);
    options
}

fn control_options(arguments: &RunArguments) -> ControlOptions {
    let token = |name| std::env::var(name).ok().filter(|token| !token.is_empty());
    ControlOptions {
        address: arguments.control,
        identity: arguments.control_certificate.clone().zip(arguments.control_key.clone()),
        deploy_token: token("WEIR_CONTROL_TOKEN"),
        read_token: token("WEIR_CONTROL_READ_TOKEN"),
    }
}

fn run_options(arguments: &RunArguments) -> RunOptions {
    let mut options = RunOptions::default();
    options.threads = arguments.threads.map(NonZeroUsize::get);
    options.batch_size = arguments.batch_size.map(NonZeroUsize::get);
    options.memory = arguments.memory;
    options.speed = arguments.speed;
    options.skips_unseen_changes =
        arguments.state.is_none() && arguments.record.is_none() && !arguments.watch && !has_dashboard(arguments);
    options
}

fn has_dashboard(arguments: &RunArguments) -> bool {
    arguments.dashboard || !arguments.gauge.is_empty()
}

/// The pipeline, checked by the start of its large files alone, unless the flags ask for a run that cannot be repeated.
fn load_with_samples(arguments: &RunArguments, made_up: Option<&MadeUp<'_>>) -> Option<Pipeline> {
    let RunArguments { state: None, record: None, replay: None, metrics: None, speed: None, watch: false, .. } =
        arguments
    else {
        return None;
    };
    let mut options = load_options(arguments);
    options.samples_files = true;
    match made_up {
        Some(made_up) => Some(Pipeline::parse(&made_up.text, &options)),
        None => Pipeline::load(arguments.file.as_ref()?, &options).ok(),
    }
}

/// Tries to read each large file only once. Nothing comes out until the run has shown that the rest of each is like its
/// start. If that cannot be tried or fails, it gives `None`, and nothing has been said or written.
fn run_on_samples(
    arguments: &RunArguments,
    pipeline: &Pipeline,
    made_up: Option<&MadeUp<'_>>,
    signal: &mut Option<Arc<AtomicUsize>>,
) -> Option<Exit> {
    // Someone who watches a terminal wants to see results as they come.
    let is_watched =
        pipeline.prints() && (io::stdout().is_terminal() || made_up.is_some_and(|made_up| made_up.output.is_some()));
    let may_write_stats = arguments.stats.iter().all(|path| pipeline.check_output(path).is_ok());
    if !pipeline.rests_on_samples() || !pipeline.can_be_taken_back() || is_watched || !may_write_stats {
        return None;
    }
    let printed = HeldOutput::new();
    let mut options = SupervisorOptions::default();
    options.run = run_options(arguments);
    options.run.stdout = Some(Box::new(printed.clone()));
    let signal = signal.get_or_insert_with(catch_signals);
    let mut progress = Progress::new(!arguments.quiet);
    let mut run = Supervisor::start(pipeline, options).ok()?;
    while run.advance().ok()? == Status::Running {
        if signal.load(Ordering::Relaxed) != 0 {
            let report = run.report();
            drop((progress, run));
            conclude(arguments, &report, &Ok(Status::Running));
            return Some(die_of(signal));
        }
        progress.update(|| run.report());
    }
    progress.make_way(|| match made_up {
        Some(made_up) => _ = (made_up.is_sound)(pipeline),
        None => pipeline.problems().iter().for_each(check::show),
    });
    tell(&mut run, &progress, arguments.quiet);
    let report = run.report();
    drop((progress, run));
    let result = printed.release().map_err(|error| RunError::io("write to the standard output", &error));
    Some(conclude(arguments, &report, &result.map(|()| Status::Finished)))
}

/// Dying of the signal, once the sinks are tidy, tells a calling shell to stop too.
fn die_of(signal: &AtomicUsize) -> Exit {
    let _ = signal_hook::low_level::emulate_default_handler(signal.load(Ordering::Relaxed) as i32);
    Exit::Failed
}

/// `None` if it has ended without reading the standard input.
fn run_once(
    arguments: &RunArguments,
    checked: Option<Pipeline>,
    made_up: Option<&MadeUp<'_>>,
    signal: &mut Option<Arc<AtomicUsize>>,
) -> Option<Exit> {
    let mut options = SupervisorOptions::default();
    // A standby reads the pipeline only when its turn has come, so that it takes over the latest.
    match arguments.state.as_deref().map(|folder| claim(folder, arguments.standby)).transpose() {
        Ok(state) => options.state = state,
        Err(reason) => return Some(console::fail(Exit::Failed, reason)),
    }
    let recorded = || arguments.replay.clone().unwrap_or_default().join(RECORDED_PIPELINE);
    let file = arguments.file.clone().unwrap_or_else(recorded);
    let pipeline = checked.or_else(|| check::read(&file, &load_options(arguments)));
    let is_sound = |pipeline: &Pipeline| match made_up {
        Some(made_up) => (made_up.is_sound)(pipeline),
        None => check::is_sound(&file, pipeline.problems()),
    };
    let Some(pipeline) = pipeline.filter(is_sound) else {
        return Some(Exit::Wrong);
    };
    if let Some(Err(error)) = arguments.stats.as_ref().map(|path| pipeline.check_output(path)) {
        return Some(console::fail(Exit::Wrong, error));
    }
    if pipeline.is_live() {
        outlast_hangups();
    }

    if let Err(why) = arguments.gauge.iter().try_for_each(|gauge| crate::metrics::check_gauge(gauge, &pipeline)) {
        return Some(console::fail(Exit::Wrong, why));
    }
    let mut metrics = match arguments.metrics.map(|address| Metrics::serve(address, arguments, &pipeline)).transpose() {
        Ok(metrics) => metrics,
        Err(reason) => return Some(console::fail(Exit::Failed, reason)),
    };

    let mut progress = Progress::new(!arguments.quiet);
    options.run = run_options(arguments);
    options.run.stdout = match made_up.and_then(|made_up| made_up.output.clone()) {
        Some(output) => Some(Box::new(output)),
        None => console::guarded_output(progress.stdout()),
    };
    options.checkpoint_every = arguments.checkpoint_every;
    options.record.clone_from(&arguments.record);
    options.watch = arguments.watch;
    options.keep = arguments.state.as_ref().map(|_| arguments.keep.unwrap_or_default());
    options.control = Some(control_options(arguments));
    options.probe = arguments.probe;
    options.has_dashboard = has_dashboard(arguments);
    let signal = signal.get_or_insert_with(catch_signals);
    let mut run = match Supervisor::start(&pipeline, options) {
        Ok(run) => run,
        Err(error) => return Some(failed(&error)),
    };
    let result = loop {
        tell(&mut run, &progress, arguments.quiet);
        match run.advance() {
            Ok(Status::Running) if signal.load(Ordering::Relaxed) != 0 => break run.stop().map(|()| Status::Running),
            Ok(Status::Running) => {
                progress.update(|| run.report());
                metrics.iter_mut().for_each(|metrics| metrics.update(&run));
            }
            other => break other,
        }
    };
    tell(&mut run, &progress, arguments.quiet);
    let report = run.report();
    let has_unread_input = result == Ok(Status::Finished) && arguments.state.is_some() && run.has_unread_input();
    drop((progress, run));
    if has_unread_input && arguments.record.is_none() {
        return None;
    }
    if has_unread_input && !io::stdin().is_terminal() && io::stdin().read(&mut [0]).is_ok_and(|bytes| bytes > 0) {
        let why =
            "the recording ended with its input, so it cannot take more; name a new folder for it and for the state";
        return Some(console::fail(Exit::Failed, why));
    }

    // Being stopped is how a live run ends, and a run with state has lost nothing by it.
    let may_be_stopped = arguments.state.is_some() || pipeline.is_live();
    // The process ends next, and freeing a thousand nodes one by one would take as long as a short run.
    std::mem::forget(pipeline);
    let exit = conclude(arguments, &report, &result);
    if result == Ok(Status::Running) && !may_be_stopped {
        return Some(die_of(signal));
    }
    Some(exit)
}

fn conclude(arguments: &RunArguments, report: &Report, result: &Result<Status, RunError>) -> Exit {
    let is_cut_off = result.as_ref().is_err_and(RunError::is_closed_pipe);
    if !arguments.quiet && !is_cut_off {
        console::say(summary::table(report));
    }
    if let Some(path) = &arguments.stats
        && let Err(error) = std::fs::write(path, format!("{:#}\n", weir_engine::studio::figures_as_json(report)))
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
    let mut standby = Standby::new(folder);
    loop {
        match if waits { standby.take_over() } else { StateFolder::claim(folder) }.map_err(|error| error.to_string())? {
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

/// Whoever rotates logs sends SIGHUP. Sinks notice a rotation by themselves, so the signal need do nothing.
fn outlast_hangups() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default());
}

/// Holds the number of the first SIGINT or SIGTERM, so that the run can remove its half-written files. A second one kills.
fn catch_signals() -> Arc<AtomicUsize> {
    let caught = Arc::<AtomicUsize>::default();
    let is_second = Arc::default();
    // A limit on the size of files then fails a write, as a full disk does.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    for signal in [SIGINT, SIGTERM] {
        // If a handler can't be set, the signal keeps its usual effect.
        let _ = signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_second));
        let _ = signal_hook::flag::register(signal, Arc::clone(&is_second));
        let _ = signal_hook::flag::register_usize(signal, caught.clone(), signal as usize);
    }
    caught
}
