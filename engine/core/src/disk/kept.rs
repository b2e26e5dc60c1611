//! Knows the files of a state folder or a recording, so that none is taken for an input or written over.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

/// Whether a state folder or a recording gives a file or a folder this path within it.
pub fn is_own_name(inside: &Path) -> bool {
    static OWN: LazyLock<Regex> = LazyLock::new(|| {
        let files = r"(lock|stream|last-checkpoint|checkpoint-\d+|recording\.json)(\.draft|\.damaged)?";
        let folders = r"(records|answers)/\d+|sources/\d+-.*|tables/[0-9a-f]{32}\..*|files/[0-9a-f]{16}\b.*|(sinks|unhandled|history|control)/.*";
        Regex::new(&format!("^({files}|{folders})$")).expect("the regex is valid")
    });
    let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
    OWN.is_match(&parts.join("/"))
}

/// Whether the file belongs to a state folder or a recording at `top` or below it. The user may keep other files there.
pub fn is_kept(path: &Path, top: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    folders.any(|folder| {
        let has = |name: &str| folder.join(name).is_file();
        path.strip_prefix(folder).is_ok_and(is_own_name) && has("lock") && (has("stream") || has("recording.json"))
    })
}
