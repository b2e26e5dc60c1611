//! The `weir` binary, run as users run it.

#[cfg(unix)]
mod attaching;
mod check;
mod debugging;
mod export;
mod files;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(unix)]
mod manual;
mod recovery;
mod run;
mod state;
mod testing;
mod tuning;

use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// A scratch folder to run `weir` in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Folder(folder)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
        command
    }

    /// The exit status, the standard output and the standard error.
    fn weir(&self, arguments: &str) -> (i32, String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

#[test]
fn help_and_version_are_there() {
    let folder = Folder::with(&[]);
    assert_eq!(folder.weir("--version").1, format!("weir {}\n", env!("CARGO_PKG_VERSION")));
    assert!(folder.weir("--help").1.contains("Exit status"));
}

#[test]
fn shells_and_man_know_every_command() {
    let folder = Folder::with(&[]);
    for shell in ["bash", "zsh", "fish"] {
        assert!(folder.weir(&format!("completions {shell}")).1.contains("batch-size"), "{shell}");
    }
    assert!(folder.weir("manual").1.contains("weir\\-export(1)"));
    assert_eq!(folder.weir("manual --out man").0, 0);
    assert!(folder.read("man/weir-run.1").contains("threads"));
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let folder = Folder::with(&[]);
    for arguments in
        ["run", "run p.yaml --threads 0", "run p.yaml --speed fast", "run p.yaml --set x", "run p.yaml", "rnu"]
    {
        let (status, _, said) = folder.weir(arguments);
        assert!(status == 2 && said.starts_with("error"), "{arguments}: {status} {said}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_display_it_names_the_headless_command() {
    let (status, _, said) = Folder::with(&[]).weir("");
    assert!(status != 0 && said.contains("weir run") && !said.contains("panicked"), "{said}");
}
