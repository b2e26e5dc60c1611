//! Keeps the document and its file in step: saving, and merging what other programs have written to the file.

use std::path::Path;

use super::{
    Editor,
    disk::{Conflict, File, read, write},
};

/// Merges what others have written to the file, or else records the conflict.
pub fn merge_from_disk(editor: &mut Editor) {
    let Some(theirs) = editor.file.path.as_deref().and_then(|path| read(path).ok()) else { return };
    editor.file.conflict = None;
    if theirs != editor.file.saved {
        let base = editor.file.saved.clone();
        match editor.change(|document| document.merge(&base, &theirs)) {
            Ok(()) => {
                editor.file.saved = theirs;
                editor.inform("The file changed on disk, and those changes are shown.");
            }
            Err(places) => editor.file.conflict = Some(Conflict { places, theirs }),
        }
    }
}

/// Resolves a conflict by taking either the user's text or the disk's, whole. Taking the disk's can be undone.
pub fn settle_conflict(editor: &mut Editor, keeps_mine: bool) {
    if let Some(Conflict { theirs, .. }) = editor.file.conflict.take() {
        if !keeps_mine {
            editor.set_text(theirs.clone());
        }
        editor.file.saved = theirs;
    }
}

pub fn save_to(editor: &mut Editor, path: &Path) -> Result<(), String> {
    if editor.run.attached.is_some() {
        // The tab stays with its run, whose paths are not those of this machine.
        write(path, editor.document.text())?;
        editor.inform(format!("Saved a copy as {}", path.display()));
        return Ok(());
    } else if editor.file.path.as_deref() == Some(path) {
        merge_from_disk(editor);
        if editor.file.conflict.is_some() {
            return Err("Not saved: the file has changed on disk. Choose which version to keep.".into());
        }
        write(path, editor.document.text())?;
        editor.file.saved = editor.document.text().to_owned();
    } else {
        let mut moved = editor.document.clone();
        if moved.is_yaml() {
            moved.update(|file| editor.file.move_paths(file, path))?;
        }
        write(path, moved.text())?;
        let before = std::mem::replace(&mut editor.file, File::at(path, moved.text()));
        editor.set_text(moved.text().to_owned());
        editor.recheck();
        before.hand_on_tests(path).map_err(|reason| format!("Saved, but without the example's tests. {reason}"))?;
    }
    editor.inform(format!("Saved {}", path.display()));
    Ok(())
}
