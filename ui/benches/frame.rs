//! How long the studio takes to lay out and tessellate a frame of a 500-node pipeline: `cargo bench -p weir-ui`.

use std::{
    fmt::Write,
    time::{Duration, Instant},
};

use egui::{Context, Event, Key, Modifiers, PointerButton, Pos2, RawInput, Rect, pos2, vec2};
use weir_ui::Studio;

/// That of the `weir` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CHAINS: usize = 25;
const CHAIN_LENGTH: usize = 20;
const FRAMES: usize = 200;
const OVER_CANVAS: Pos2 = pos2(800.0, 400.0);

fn pipeline() -> Result<String, std::fmt::Error> {
    let mut text = "weir: 1\nnodes:\n".to_owned();
    for chain in 0..CHAINS {
        writeln!(text, "  n{chain}_0: {{kind: generator, count: 100, fields: {{v: {{type: int}}}}}}")?;
        for step in 1..CHAIN_LENGTH {
            writeln!(text, "  n{chain}_{step}: {{kind: filter, from: n{chain}_{}, where: v > {step}}}", step - 1)?;
        }
    }
    Ok(text)
}

struct Window {
    ctx: Context,
    studio: Studio,
}

impl Window {
    fn frame(&mut self, events: Vec<Event>) -> Duration {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1920.0, 1080.0)));
        let began = Instant::now();
        let mut output =
            self.ctx.run_ui(RawInput { screen_rect, events, ..RawInput::default() }, |ui| self.studio.show(ui));
        std::hint::black_box(self.ctx.tessellate(std::mem::take(&mut output.shapes), output.pixels_per_point));
        let took = began.elapsed();
        output.drop_without_applying_deltas();
        took
    }

    fn press(&mut self, key: Key) {
        self.frame(vec![Event::Key {
            key,
            physical_key: None,
            pressed: true,
            repeat: false,
            modifiers: Modifiers::NONE,
        }]);
        while self.studio.is_busy() {
            self.frame(Vec::new());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Times frames while the canvas is being panned.
    fn measure(&mut self, name: &str) {
        let button = |pressed| Event::PointerButton {
            pos: OVER_CANVAS,
            button: PointerButton::Middle,
            pressed,
            modifiers: Modifiers::NONE,
        };
        self.frame(vec![Event::PointerMoved(OVER_CANVAS), button(true)]);
        let pan = |frame: usize| self.frame(vec![Event::PointerMoved(OVER_CANVAS + vec2((frame % 40) as f32, 0.0))]);
        let mut times: Vec<_> = (0..FRAMES).map(pan).collect();
        self.frame(vec![button(false)]);
        times.sort_unstable();
        println!("{name:<38} median {:>8.2?}   p95 {:>8.2?}", times[FRAMES / 2], times[FRAMES * 95 / 100]);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("large.weir.yaml");
    std::fs::write(&path, pipeline()?)?;
    let ctx = Context::default();
    let mut window = Window { studio: Studio::new(&ctx, Some(folder.path().join("home"))), ctx };
    window.studio.open(&path);
    window.press(Key::Space);
    println!("{} nodes with their metrics, at 1920×1080", CHAINS * CHAIN_LENGTH);
    window.measure("all on screen");
    window.press(Key::Num0);
    window.measure("actual size");
    (0..2).for_each(|_| window.press(Key::Minus));
    window.measure("64%, the most nodes in full detail");
    (0..4).for_each(|_| window.press(Key::Minus));
    window.measure("26%, the most nodes with names");
    Ok(())
}
