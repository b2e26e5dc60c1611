//! Opens the studio in a native window, or says why that can't be done.

use std::{
    env,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use crate::Studio;

const NAME: &str = "weir";
const WITHOUT_A_WINDOW: &str = "To run a pipeline without a window, use `weir run FILE`.";
const LIBRARIES: &str = "The window needs OpenGL, and X11 or Wayland with xkbcommon. To install them:
  Debian, Ubuntu:  sudo apt install libx11-6 libxcursor1 libx11-xcb1 libxi6 libxkbcommon-x11-0 libgl1
  Fedora:          sudo dnf install libX11 libXcursor libX11-xcb libXi libxkbcommon-x11 mesa-libGL mesa-dri-drivers";
const USES_X11_OR_WAYLAND: bool = cfg!(all(unix, not(target_os = "macos")));

static HAS_OPENED: AtomicBool = AtomicBool::new(false);

/// Opens the studio, on a pipeline or a data file if one is given, and returns when its window is closed.
pub fn launch(file: Option<PathBuf>) -> Result<(), String> {
    if let Some(file) = file.as_ref().filter(|file| !file.is_file() && !weir_engine::studio::Client::is_target(file)) {
        return Err(format!("cannot open {}: there is no such file", file.display()));
    }
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    if USES_X11_OR_WAYLAND && !["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"].iter().any(is_set) {
        let advice = "Start it from a desktop or over `ssh -X`, or install `xvfb` for a virtual display.";
        return Err(format!(
            "the studio needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set.\n{advice}\n{WITHOUT_A_WINDOW}"
        ));
    }
    // The windowing libraries panic when a system library is missing, which is no fault to report as one.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if HAS_OPENED.load(Ordering::Relaxed) {
            report(panic);
        }
    }));
    let reason = match panic::catch_unwind(AssertUnwindSafe(|| run(file))) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic
            .downcast_ref::<String>()
            .cloned()
            .or(panic.downcast_ref::<&str>().map(|text| (*text).into()))
            .unwrap_or_default(),
    };
    Err(match HAS_OPENED.load(Ordering::Relaxed) {
        true => format!("the studio stopped: {reason}\nUnsaved work comes back when you start it again."),
        false if USES_X11_OR_WAYLAND => format!("cannot open a window: {reason}\n{LIBRARIES}\n{WITHOUT_A_WINDOW}"),
        false => format!(
            "cannot open a window: {reason}\nThe window needs a graphics driver with OpenGL.\n{WITHOUT_A_WINDOW}"
        ),
    })
}

fn run(file: Option<PathBuf>) -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_title("Weir").with_app_id(NAME).with_drag_and_drop(true);
    let viewport = viewport.with_inner_size([1440.0, 900.0]).with_min_inner_size([900.0, 560.0]);
    let viewport = viewport
        .with_icon(eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png")).unwrap_or_default());
    let create = |creation: &eframe::CreationContext<'_>| {
        let mut studio = Studio::new(&creation.egui_ctx, eframe::storage_dir(NAME));
        studio.uses_system_dialogs = true;
        studio.start(file.as_deref());
        HAS_OPENED.store(true, Ordering::Relaxed);
        Ok(Box::new(studio) as Box<dyn eframe::App>)
    };
    eframe::run_native(NAME, eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create))
}

impl eframe::App for Studio {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }

    fn persist_egui_memory(&self) -> bool {
        false
    }
}
