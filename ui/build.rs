//! Lists the pages of the manual, so that Help has every page that `docs` has.
//!
//! The list holds no absolute path, because a build folder may outlive the checkout that filled it.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../docs");
    let mut pages: Vec<_> = fs::read_dir("../docs")?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    pages.retain(|page| Path::new(page).extension().is_some_and(|ending| ending == "md"));
    pages.sort();
    let folder = r#"env!("CARGO_MANIFEST_DIR"), "/../docs/""#;
    let entries: String =
        pages.iter().map(|page| format!("({page:?}, include_str!(concat!({folder}, {page:?}))),")).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("manual.rs"), format!("&[{entries}]"))
}
