//! Writes a chart to its file, which is replaced whole each time.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use weir_core::{event::Batch, fault::RunError};
use weir_node::{Collector, Encoded, Location, SinkWriter, chart::ChartView};

use super::gather::Gatherer;
use crate::sinks::file::place::Draft;

const LIVE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Picture {
    pub location: Location,
    pub is_svg: bool,
    pub view: ChartView,
}

impl Picture {
    fn failure(&self, error: &io::Error) -> RunError {
        // A scratch file's error names its path, which may have come from the environment.
        RunError::io(format_args!("write {}", self.location), &error.kind().into())
    }
}

pub struct PictureWriter {
    picture: Picture,
    gatherer: Gatherer,
    is_live: bool,
    has_news: bool,
    drawn_at: Option<Instant>,
}

impl PictureWriter {
    /// Fails now, rather than after the run, if the file cannot be written.
    pub fn open(picture: Picture, gatherer: Gatherer, is_live: bool) -> Result<PictureWriter, RunError> {
        Draft::beside(&picture.location.path).map_err(|error| picture.failure(&error))?;
        Ok(PictureWriter { picture, gatherer, is_live, has_news: false, drawn_at: None })
    }

    fn redraw(&mut self) -> Result<(), RunError> {
        self.has_news = false;
        self.drawn_at = Some(Instant::now());
        let drawing = self.gatherer.chart().draw(&self.picture.view);
        let bytes = if self.picture.is_svg { drawing.to_svg().into_bytes() } else { drawing.to_png() };
        let replace = || {
            let (mut file, draft) = Draft::beside(&self.picture.location.path)?;
            file.write_all(&bytes)?;
            drop(file);
            draft.publish()
        };
        replace().map_err(|error| self.picture.failure(&error))
    }
}

impl SinkWriter for PictureWriter {
    fn write(&mut self, events: &Batch, _: Encoded) -> Result<(), RunError> {
        self.gatherer.collect(0, events);
        self.has_news = true;
        self.flush()
    }

    fn write_other(&mut self, input: usize, events: &Batch) {
        self.gatherer.collect(input, events);
    }

    fn flush(&mut self) -> Result<(), RunError> {
        let is_due = self.is_live && self.has_news && self.drawn_at.is_none_or(|at| at.elapsed() >= LIVE_INTERVAL);
        if is_due { self.redraw() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<Vec<u8>, RunError> {
        self.gatherer.save().map_err(|error| RunError::new(format!("cannot save the chart: {error}")))
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        self.redraw()
    }
}

/// Being stopped is how a live run ends, so its last events are drawn too.
impl Drop for PictureWriter {
    fn drop(&mut self) {
        if self.is_live && self.has_news {
            let _ = self.redraw();
        }
    }
}
