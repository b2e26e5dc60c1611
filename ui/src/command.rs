//! The one list of commands, from which the menus, the command palette and the shortcuts are drawn.

use egui::{Button, Context, Event, Key, KeyboardShortcut, Modifiers, Ui};

const NONE: Modifiers = Modifiers::NONE;
const SHIFT: Modifiers = Modifiers::SHIFT;
const CTRL: Modifiers = Modifiers::COMMAND;
const CTRL_SHIFT: Modifiers = CTRL.plus(SHIFT);

/// For this many seconds after text was typed into no field, keys that belong to typing are not shortcuts.
const STRAY_TYPING: f64 = 2.0;

macro_rules! commands {
    ($($name:ident $label:literal $icon:literal [$($modifiers:ident + $key:ident),*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $($name),* }

        impl Command {
            pub const ALL: &[Command] = &[$(Command::$name),*];

            pub fn label(self) -> &'static str {
                match self { $(Command::$name => $label),* }
            }

            pub fn icon(self) -> &'static str {
                match self { $(Command::$name => $icon),* }
            }

            pub fn shortcuts(self) -> &'static [KeyboardShortcut] {
                match self { $(Command::$name => const { &[$(KeyboardShortcut::new($modifiers, Key::$key)),*] }),* }
            }
        }
    };
}

commands! {
    New "New pipeline" "file-plus" [CTRL + N];
    Open "Open…" "folder-open" [CTRL + O];
    AttachToRun "Attach…" "broadcast" [];
    Save "Save" "floppy-disk" [CTRL + S];
    SaveAs "Save as…" "floppy-disk-back" [CTRL_SHIFT + S];
    CloseTab "Close tab" "x" [CTRL + W];
    NextTab "Next tab" "caret-right" [CTRL + PageDown];
    PreviousTab "Previous tab" "caret-left" [CTRL + PageUp];
    Quit "Quit" "sign-out" [CTRL + Q];
    Undo "Undo" "arrow-u-up-left" [CTRL + Z];
    Redo "Redo" "arrow-u-up-right" [CTRL_SHIFT + Z, CTRL + Y];
    Cut "Cut" "scissors" [CTRL + X];
    Copy "Copy as YAML" "copy" [CTRL + C];
    Paste "Paste" "clipboard" [CTRL + V];
    Duplicate "Duplicate" "copy-simple" [CTRL + D];
    Delete "Delete" "trash" [NONE + Delete, NONE + Backspace];
    Dissolve "Delete and reconnect" "arrows-in-line-horizontal" [CTRL + Delete, CTRL + Backspace];
    SelectAll "Select all" "selection-all" [CTRL + A];
    AddNode "Add node…" "plus" [NONE + Tab];
    AddData "Add data file…" "file-arrow-down" [CTRL + I];
    AddNote "Add note" "note" [CTRL_SHIFT + N];
    AddFrame "Add frame" "bounding-box" [CTRL + J];
    Rename "Rename" "pencil-simple" [NONE + F2];
    Bypass "Bypass" "arrow-arc-right" [CTRL + M];
    Group "Group into a sub-pipeline…" "package" [CTRL + G];
    Ungroup "Ungroup the sub-pipeline" "arrows-out" [CTRL_SHIFT + G];
    Expand "Expand the query into nodes" "tree-structure" [];
    LookInside "Look inside" "sign-in" [CTRL + ArrowDown];
    LeaveInside "Back out of the sub-pipeline" "arrow-bend-left-up" [CTRL + ArrowUp];
    Arrange "Arrange automatically" "tree-structure" [CTRL + L];
    Fit "Zoom to fit" "corners-out" [NONE + Home, CTRL_SHIFT + F];
    ZoomIn "Zoom in" "magnifying-glass-plus" [NONE + Plus, NONE + Equals];
    ZoomOut "Zoom out" "magnifying-glass-minus" [NONE + Minus];
    ActualSize "Actual size" "magnifying-glass" [SHIFT + Home];
    ScaleUp "Make everything larger" "text-aa" [CTRL + Plus, CTRL + Equals];
    ScaleDown "Make everything smaller" "text-a-underline" [CTRL + Minus];
    ResetScale "Usual size of everything" "text-t" [CTRL + Num0];
    ToggleSnap "Snap to grid" "magnet" [];
    ToggleMinimap "Minimap" "map-trifold" [];
    TogglePalette "Node palette" "sidebar-simple" [CTRL + Num1];
    ToggleDock "Events and problems" "square-half-bottom" [CTRL + Num2];
    ToggleInspector "Inspector" "sliders-horizontal" [CTRL + Num3];
    ToggleYaml "YAML text" "code" [CTRL + E];
    ToggleTheme "Switch the theme" "circle-half" [];
    ToggleDashboard "Dashboard" "chart-line" [CTRL + B];
    Explore "Explore the wire" "binoculars" [CTRL_SHIFT + E];
    Tune "Tune the rule" "sliders" [CTRL + U];
    Play "Play or pause" "play" [NONE + Space, CTRL + Enter];
    Restart "Play from the start" "skip-back" [CTRL + R];
    Stop "Stop" "stop" [CTRL + Period];
    NextFiring "Next firing" "caret-double-right" [NONE + CloseBracket];
    PreviousFiring "Previous firing" "caret-double-left" [NONE + OpenBracket];
    SkipSilences "Skip silences" "rabbit" [];
    Loop "Loop" "repeat" [];
    Record "Record" "record" [CTRL_SHIFT + R];
    GoLive "Go to the present" "broadcast" [];
    Rollback "Roll back…" "arrow-u-up-left" [];
    Apply "Apply edits…" "check-circle" [CTRL_SHIFT + Enter];
    ToggleArmed "Arm or mute the selected sinks" "export" [];
    MuteAll "Mute all sinks" "prohibit" [CTRL_SHIFT + M];
    ForgetHosts "Forget the allowed hosts" "key" [];
    NextNode "Step to the next node" "arrow-right" [NONE + F11];
    PreviousNode "Step back" "arrow-left" [SHIFT + F11];
    NextEvent "Next event" "arrow-line-right" [NONE + F10];
    PreviousEvent "Previous event" "arrow-line-left" [SHIFT + F10];
    Continue "Continue to a breakpoint" "fast-forward" [NONE + F5];
    ContinueBackwards "Continue backwards" "rewind" [SHIFT + F5];
    ToggleBreakpoint "Set or remove a breakpoint" "record" [NONE + F9];
    ShowBreakpoints "Breakpoints" "list-checks" [SHIFT + F9];
    ShowState "State" "stack" [NONE + F6];
    Why "Why is this event here?" "tree-view" [NONE + F7];
    WhyNot "Why not?" "question" [SHIFT + F7];
    SaveAsTest "Save as test…" "flask" [CTRL + T];
    ShowTests "Tests" "checks" [CTRL_SHIFT + T];
    ExportBundle "Export a bundle…" "package" [];
    ExportFlink "Export to Flink…" "share-network" [];
    ToggleFlink "Show what exports to Flink" "list-checks" [];
    ExportPicture "Export a picture…" "image" [];
    Find "Find a command or node…" "magnifying-glass" [CTRL + K, CTRL_SHIFT + P];
    Welcome "Welcome and examples" "house" [];
    Manual "Manual" "book-open" [SHIFT + F1];
    Functions "Functions" "function" [];
    Shortcuts "Gestures and shortcuts" "keyboard" [NONE + F1];
}

/// The menu bar: each menu's groups of commands.
pub const MENUS: &[(&str, &[&[Command]])] = {
    use Command::*;
    &[
        ("File", &[&[New, Open, AttachToRun], &[Save, SaveAs], &[NextTab, PreviousTab, CloseTab], &[Quit]]),
        ("Edit", &[&[Undo, Redo], &[Cut, Copy, Paste, Duplicate], &[Delete, Dissolve], &[SelectAll]]),
        (
            "Node",
            &[
                &[AddNode, AddData, AddNote, AddFrame],
                &[Rename, Bypass],
                &[Group, Ungroup, Expand, LookInside, LeaveInside],
                &[Arrange],
            ],
        ),
        (
            "View",
            &[
                &[Fit, ZoomIn, ZoomOut, ActualSize],
                &[TogglePalette, ToggleDock, ToggleInspector, ToggleDashboard, ToggleYaml],
                &[Explore, Tune],
                &[ScaleUp, ScaleDown, ResetScale],
                &[ToggleSnap, ToggleMinimap, ToggleTheme],
            ],
        ),
        (
            "Run",
            &[
                &[Play, Restart, Stop, Record, Apply],
                &[GoLive, Rollback],
                &[PreviousFiring, NextFiring],
                &[SkipSilences, Loop],
                &[ToggleArmed, MuteAll, ForgetHosts],
                &[SaveAsTest, ShowTests],
            ],
        ),
        (
            "Debug",
            &[
                &[NextNode, NextEvent, Continue],
                &[PreviousNode, PreviousEvent, ContinueBackwards],
                &[ToggleBreakpoint, ShowBreakpoints],
                &[ShowState, Why, WhyNot],
            ],
        ),
        ("Export", &[&[ExportBundle, ExportFlink, ExportPicture], &[ToggleFlink]]),
        ("Help", &[&[Find], &[Manual, Functions], &[Welcome, Shortcuts]]),
    ]
};

impl Command {
    pub fn shortcut_text(self, ctx: &Context) -> String {
        self.shortcuts().first().map(|shortcut| ctx.format_shortcut(shortcut)).unwrap_or_default()
    }

    /// Asks for this command to be run at the end of the frame.
    pub fn send(self, ctx: &Context) {
        ctx.data_mut(|data| data.get_temp_mut_or_default::<Vec<Command>>(egui::Id::NULL).push(self));
        ctx.request_repaint();
    }

    pub fn take_sent(ctx: &Context) -> Vec<Command> {
        ctx.data_mut(|data| data.remove_temp(egui::Id::NULL)).unwrap_or_default()
    }

    /// Draws this command's line of a menu. `on` is the state of a command that is a switch.
    pub fn menu_item(self, ui: &mut Ui, enabled: bool, on: Option<bool>) {
        let mark = match on {
            Some(true) => "check-square",
            Some(false) => "square",
            None => self.icon(),
        };
        let mark = egui::RichText::new(crate::theme::icon(mark)).color(crate::theme::tokens(ui).weak);
        let button = Button::new((mark, self.label())).shortcut_text(self.shortcut_text(ui));
        if ui.add_enabled(enabled, button).accessible_name(self.label()).clicked() {
            self.send(ui);
        }
    }

    /// Takes this frame's key presses that are shortcuts. While a control has the keyboard, it keeps its own keys.
    pub fn from_keys(ctx: &Context, control_focused: bool, over_canvas: bool) -> Vec<Command> {
        let is_typing = is_typing_astray(ctx, control_focused);
        let applies = |command: Command, shortcut: &KeyboardShortcut| {
            let edits_text = matches!(command, Command::SelectAll | Command::Dissolve | Command::Cut | Command::Copy)
                || matches!(command, Command::LookInside | Command::LeaveInside);
            let for_control = control_focused && (edits_text || !shortcut.modifiers.command);
            let types = matches!(shortcut.logical_key, Key::Space | Key::Backspace | Key::Delete)
                || matches!(shortcut.logical_key, Key::Plus | Key::Equals | Key::Minus)
                || matches!(shortcut.logical_key, Key::OpenBracket | Key::CloseBracket);
            let for_control = for_control || is_typing && types && !shortcut.modifiers.command;
            // Away from the canvas, Tab moves between controls as usual. A paste arrives as an event of its own.
            !for_control && (shortcut.logical_key != Key::Tab || over_canvas) && command != Command::Paste
        };
        let command_for = |event: &Event| match *event {
            Event::Copy if !control_focused => Some(Command::Copy),
            Event::Cut if !control_focused => Some(Command::Cut),
            Event::Key { key, pressed: true, modifiers, .. } => Command::ALL.iter().copied().find(|command| {
                command.shortcuts().iter().any(|shortcut| {
                    // Many keyboards need Shift to type a plus.
                    let modifiers = Modifiers { shift: modifiers.shift && key != Key::Plus, ..modifiers };
                    shortcut.logical_key == key
                        && modifiers.matches_exact(shortcut.modifiers)
                        && applies(*command, shortcut)
                })
            }),
            _ => None,
        };
        let mut commands = Vec::new();
        ctx.input_mut(|input| {
            input.events.retain(|event| command_for(event).map(|command| commands.push(command)).is_none());
            if !commands.is_empty() && !control_focused {
                input.events.retain(|event| !matches!(event, Event::Text(_)));
            }
        });
        if commands.contains(&Command::AddNode) {
            ctx.memory_mut(|memory| memory.move_focus(egui::FocusDirection::None));
        }
        commands
    }
}

/// Whether the user is typing words while no field has the keyboard.
fn is_typing_astray(ctx: &Context, control_focused: bool) -> bool {
    let id = egui::Id::unique("stray typing");
    let is_word = |event: &Event| matches!(event, Event::Text(text) if text.contains(char::is_alphanumeric));
    let (now, has_typed, has_clicked) =
        ctx.input(|input| (input.time, input.events.iter().any(is_word), input.pointer.any_pressed()));
    ctx.data_mut(|data| {
        if has_clicked {
            data.remove::<f64>(id);
        } else if has_typed && !control_focused {
            data.insert_temp(id, now);
        }
        data.get_temp::<f64>(id).is_some_and(|typed_at| now - typed_at < STRAY_TYPING)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_menu_and_no_shortcut_is_shared() {
        let listed: Vec<Command> = MENUS.iter().flat_map(|(_, groups)| groups.concat()).collect();
        let shortcuts: Vec<_> = Command::ALL.iter().flat_map(|command| command.shortcuts()).collect();
        for command in Command::ALL {
            assert_eq!(listed.iter().filter(|other| *other == command).count(), 1, "{command:?}");
            assert_ne!(crate::theme::icon(command.icon()), "?");
        }
        for shortcut in &shortcuts {
            assert_eq!(shortcuts.iter().filter(|other| *other == shortcut).count(), 1, "{shortcut:?}");
        }
    }
}
