//! The progress bar, shown only on a terminal.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use weir_engine::Report;

use crate::figures::{counted, rate};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const TICKS: u64 = 10_000;

pub struct Progress {
    /// Hidden until the first redraw, so that a short run shows none.
    bar: ProgressBar,
    is_wanted: bool,
    drawn: Instant,
}

/// The standard output when it is the bar's terminal too: the bar makes way for each write.
struct AboveBar(ProgressBar);

impl Write for AboveBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Progress {
    pub fn new(is_wanted: bool) -> Progress {
        Progress {
            bar: ProgressBar::hidden(),
            is_wanted: is_wanted && io::stderr().is_terminal(),
            drawn: Instant::now(),
        }
    }

    /// What sinks should print to, if the plain standard output would run into the bar.
    pub fn stdout(&self) -> Option<Box<dyn Write + Send>> {
        (self.is_wanted && io::stdout().is_terminal()).then(|| Box::new(AboveBar(self.bar.clone())) as _)
    }

    /// Hides the bar while `say` prints something.
    pub fn make_way(&self, say: impl FnOnce()) {
        self.bar.suspend(say);
    }

    pub fn update(&mut self, report: impl FnOnce() -> Report) {
        if !self.is_wanted || self.drawn.elapsed() < REDRAW_INTERVAL {
            return;
        }
        self.drawn = Instant::now();
        let report = report();
        let bar = &self.bar;
        if bar.length().is_none() {
            let template = match report.progress {
                Some(_) => "{bar:30} {percent:>3}%  {msg}  {eta} left",
                None => "{spinner} {elapsed}  {msg}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.set_length(TICKS);
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.set_position((report.progress.unwrap_or(0.0) * TICKS as f64) as u64);
        bar.set_message(format!(
            "{}  {}/s",
            counted(report.events_read, "event"),
            rate(report.events_read, report.elapsed)
        ));
        bar.tick();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
