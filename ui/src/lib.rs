//! The Weir studio: a canvas for wiring, playing and inspecting event pipelines.
//!
//! The YAML text is the truth. An `editor` holds one open document with its checks, sample and run; each panel
//! (`canvas`, `inspector`, `dock`, `dashboard`, `debugger`, `yaml`) owns its own state, draws from the editor, and sends
//! an `action` to change anything else. The `studio` arranges the panels in a window and carries out their actions.

mod action;
mod canvas;
mod command;
mod dashboard;
mod debugger;
mod dock;
mod editor;
mod explore;
mod export;
mod graph;
mod inspector;
mod job;
mod palette;
mod studio;
mod testing;
#[cfg(test)]
mod tests;
mod theme;
mod tuning;
mod widgets;
mod window;
mod yaml;

pub use studio::Studio;
pub use window::launch;
