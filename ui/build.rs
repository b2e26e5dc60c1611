//! Lists the pages of the manual, so that Help has every page that `docs` has.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    println!("cargo::rerun-if-changed=../docs");
    let mut pages: Vec<_> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.sort();
    let entry = |page: &Path| format!("({:?}, include_str!({page:?})),", page.file_name().unwrap_or_default());
    let entries: String = pages.iter().map(|page| entry(page)).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("manual.rs"), format!("&[{entries}]"))
}
