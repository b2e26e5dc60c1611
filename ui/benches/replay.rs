//! What the studio costs while a large file replays flat out: `cargo bench -p weir-ui --bench replay [-- EVENTS]`.
//!
//! Frames are laid out and tessellated whenever the studio asks for one, as in a window, but not painted. It also times
//! how long a large file takes to show its first events.

use std::{
    error::Error,
    path::Path,
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, unbounded};
use egui::{Context, Event, Key, Modifiers, Pos2, RawInput, Rect, Shape, vec2};
use weir_engine::{LoadOptions, Pipeline, Run, RunOptions};
use weir_ui::Studio;

/// That of the `weir` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FRAME: Duration = Duration::from_micros(16_667);

const MAKE_DATA: &str = "weir: 1
nodes:
  made: {kind: generator, count: EVENTS, every: 10ms}
  saved: {kind: file, from: made, path: readings.jsonl, time_format: epoch_ms}
";

const PIPELINE: &str = "weir: 1
nodes:
  readings: {kind: file, path: readings.jsonl, time: ts}
  faults: {kind: filter, from: readings, where: status = 'fault'}
  bursts: {kind: pattern, from: {Fault: faults}, pattern: 'every a=Fault -> [2] b=Fault', by: sensor, within: 200ms, emit: {sensor: a.sensor}}
  means: {kind: window, from: readings, type: tumbling, size: 10s, by: sensor, aggregate: {mean: avg(temperature)}}
  all_readings: {kind: stdout, from: readings}
  trend: {kind: chart, from: {values: means, bursts: bursts}, y: mean, by: sensor}
  latest: {kind: table, from: means, by: sensor}
";

/// The time that a run takes without the studio. Its sinks are muted, as the studio's are.
fn headless(path: &Path, is_muted: bool) -> Result<Duration, Box<dyn Error>> {
    let pipeline = Pipeline::load(path, &LoadOptions::default())?;
    let mut options = RunOptions::default();
    options.muted = is_muted;
    Ok(Run::start(&pipeline, options)?.finish()?.elapsed)
}

/// Stands in for the window: it draws a frame when the studio asks for one, and at most sixty a second.
struct Window {
    ctx: Context,
    studio: Studio,
    /// When each frame that has been asked for is due.
    requests: Receiver<Instant>,
}

impl Window {
    fn new(home: &Path) -> Window {
        let ctx = Context::default();
        let (sender, requests) = unbounded();
        ctx.set_request_repaint_callback(move |request| {
            Instant::now().checked_add(request.delay).into_iter().for_each(|due| _ = sender.send(due));
        });
        Window { studio: Studio::new(&ctx, Some(home.to_owned())), ctx, requests }
    }

    /// Draws a frame, and gives the work that it took and whether it shows a preview of events.
    fn draw(&mut self, events: Vec<Event>) -> (Duration, bool) {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1920.0, 1080.0)));
        let began = Instant::now();
        let input = RawInput { screen_rect, events, ..RawInput::default() };
        let mut output = self.ctx.run_ui(input, |ui| self.studio.show(ui));
        let is_preview =
            |shape: &Shape| matches!(shape, Shape::Text(text) if text.galley.text().starts_with("Preview of"));
        let shows_preview = output.shapes.iter().any(|clipped| is_preview(&clipped.shape));
        std::hint::black_box(self.ctx.tessellate(std::mem::take(&mut output.shapes), output.pixels_per_point));
        output.drop_without_applying_deltas();
        (began.elapsed(), shows_preview)
    }

    fn await_request(&self, last_frame: Duration) {
        std::thread::sleep(FRAME.saturating_sub(last_frame));
        let mut due = Instant::now() + Duration::from_secs(1);
        while let Ok(asked) = self.requests.recv_deadline(due) {
            due = due.min(asked);
        }
    }

    /// Presses a key, and gives the work of each frame until the studio rests.
    fn press(&mut self, modifiers: Modifiers, key: Key) -> Vec<Duration> {
        let pressed = Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers };
        let mut frames = vec![self.draw(vec![pressed]).0, self.draw(Vec::new()).0];
        while self.studio.is_busy() {
            self.await_request(frames[frames.len() - 1]);
            frames.push(self.draw(Vec::new()).0);
        }
        frames
    }

    /// The time from opening a data file to the frame that shows its first events.
    fn first_events(&mut self, file: &Path) -> Duration {
        let began = Instant::now();
        self.studio.open(file);
        while let (work, false) = self.draw(Vec::new()) {
            self.await_request(work);
        }
        began.elapsed()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let events: u64 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(10_000_000);
    let folder = tempfile::tempdir()?;
    let [maker, path] = ["make.weir.yaml", "replay.weir.yaml"].map(|name| folder.path().join(name));
    std::fs::write(&maker, MAKE_DATA.replace("EVENTS", &events.to_string()))?;
    std::fs::write(&path, PIPELINE)?;
    headless(&maker, false)?;
    let data = folder.path().join("readings.jsonl");
    let mut window = Window::new(&folder.path().join("home"));
    let gigabytes = data.metadata()?.len() as f64 / 1e9;
    println!("{events} events in {gigabytes:.1} GB show after {:.2?}", window.first_events(&data));
    window.press(Modifiers::NONE, Key::F);

    window.studio.open(&path);
    for (view, key) in [("canvas", Key::F), ("dashboard", Key::B)] {
        window.press(if key == Key::B { Modifiers::COMMAND } else { Modifiers::NONE }, key);
        let alone = headless(&path, true)?.min(headless(&path, true)?);
        let began = Instant::now();
        let mut frames = window.press(Modifiers::COMMAND, Key::R);
        let took = began.elapsed();
        let share = 100.0 * alone.div_duration_f64(took);
        frames.sort_unstable();
        let [median, p99, most] = [50, 99, 100].map(|percent| frames[(frames.len() - 1) * percent / 100]);
        println!(
            "{view:<10} {took:.2?}, {share:.0}% of headless speed; {} frames: median {median:.2?}, p99 {p99:.2?}, most {most:.2?}",
            frames.len()
        );
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory {}", peak.trim()));
    Ok(())
}
