//! What the studio costs while a large file replays flat out: `cargo bench -p weir-ui --bench replay [-- EVENTS]`.
//!
//! Frames are laid out and tessellated sixty times a second, but not painted.

use std::{
    error::Error,
    path::Path,
    time::{Duration, Instant},
};

use egui::{Context, Event, Key, Modifiers, Pos2, RawInput, Rect, vec2};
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

/// Presses a key, and gives the work of each frame until the studio rests.
fn press(ctx: &Context, studio: &mut Studio, modifiers: Modifiers, key: Key) -> Vec<Duration> {
    let mut events = vec![Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }];
    let mut frames = Vec::new();
    while frames.len() < 2 || studio.is_busy() {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1920.0, 1080.0)));
        let began = Instant::now();
        let input = RawInput { screen_rect, events: std::mem::take(&mut events), ..RawInput::default() };
        let mut output = ctx.run_ui(input, |ui| studio.show(ui));
        std::hint::black_box(ctx.tessellate(std::mem::take(&mut output.shapes), output.pixels_per_point));
        frames.push(began.elapsed());
        output.drop_without_applying_deltas();
        std::thread::sleep(FRAME.saturating_sub(began.elapsed()));
    }
    frames
}

fn main() -> Result<(), Box<dyn Error>> {
    let events: u64 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(10_000_000);
    let folder = tempfile::tempdir()?;
    let [maker, path] = ["make.weir.yaml", "replay.weir.yaml"].map(|name| folder.path().join(name));
    std::fs::write(&maker, MAKE_DATA.replace("EVENTS", &events.to_string()))?;
    std::fs::write(&path, PIPELINE)?;
    headless(&maker, false)?;
    let alone = headless(&path, true)?.min(headless(&path, true)?);
    println!("{events} events, at 1920×1080; without the studio {alone:.2?}");

    let ctx = Context::default();
    let mut studio = Studio::new(&ctx, Some(folder.path().join("home")));
    studio.open(&path);
    for (view, key) in [("canvas", Key::F), ("dashboard", Key::B)] {
        press(&ctx, &mut studio, if key == Key::B { Modifiers::COMMAND } else { Modifiers::NONE }, key);
        let began = Instant::now();
        let mut frames = press(&ctx, &mut studio, Modifiers::COMMAND, Key::R);
        let took = began.elapsed();
        let share = 100.0 * alone.div_duration_f64(began.elapsed());
        frames.sort_unstable();
        let [median, p99, most] = [50, 99, 100].map(|percent| frames[(frames.len() - 1) * percent / 100]);
        println!(
            "{view:<10} {took:.2?}, {share:.0}% of that speed; a frame: median {median:.2?}, p99 {p99:.2?}, most {most:.2?}"
        );
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory {}", peak.trim()));
    Ok(())
}
