//! Reads the members of a zip or tar archive like so many files.

use std::{
    io::{self, BufReader, Read},
    ops::Range,
    sync::{Arc, Mutex},
};

use glob::Pattern;
use zip::{CompressionMethod, ZipArchive, result::ZipError};

use super::{
    Diagnostic,
    input::{Input, Spool},
    limits::FILES,
    stream::{self, Peek},
};

/// The bytes of a tar archive's first header that hold its magic number.
const TAR_MARK: Range<usize> = 257..263;

#[derive(Clone, Copy)]
enum Archive {
    Zip,
    Tar,
}

impl Archive {
    fn of(input: &Input) -> Result<Option<Archive>, Diagnostic> {
        let (unpacked, compression) = stream::unpack(input.open()?)?;
        let mut peek = Peek::new(unpacked);
        let start = peek.first(TAR_MARK.end)?;
        if is_tar(start) {
            return Ok(Some(Archive::Tar));
        }
        if compression.is_some() || !matches!(start, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) {
            return Ok(None);
        }
        let zip = ZipArchive::new(BufReader::new(input.open()?)).map_err(damaged)?;
        let has = |name| zip.index_for_name(name).is_some();
        if (has("mimetype") && has("content.xml")) || has("xl/workbook.bin") {
            let remark = Diagnostic::new("path", "this is a spreadsheet in a format that cannot be read");
            return Err(remark.with_help("save it as .xlsx or CSV".to_owned()));
        }
        Ok((!has("_rels/.rels") && !has("xl/workbook.xml")).then_some(Archive::Zip))
    }
}

pub fn is_tar(start: &[u8]) -> bool {
    matches!(start.get(TAR_MARK), Some(b"ustar\0" | b"ustar ")) && start[..TAR_MARK.start].contains(&0)
}

fn damaged(error: ZipError) -> io::Error {
    io::Error::other(format!("the zip archive is damaged or cut short ({error})"))
}

/// The members of an archive, in the order of their names, or else the file itself.
pub fn members(input: Input, wanted: Option<&Pattern>) -> Result<Vec<Input>, Diagnostic> {
    let Some(archive) = Archive::of(&input)? else { return Ok(vec![input]) };
    let spool = Spool::for_packed(input.size()?)?;
    let mut unpacking = Unpacking { wanted, spool, members: Vec::new(), others: Vec::new() };
    match archive {
        Archive::Zip => unpacking.zip(&input)?,
        Archive::Tar => unpacking.tar(&input)?,
    }
    let Unpacking { spool, mut members, others, .. } = unpacking;
    if members.is_empty() {
        let help = (!others.is_empty()).then(|| format!("it has `{}`", others.join("`, `")));
        let message =
            if wanted.is_some() { "no file in the archive matches `members`" } else { "the archive holds no data" };
        return Err(Diagnostic::new("members", message).with_help(help));
    }
    members.sort_by(|(a, _), (b, _)| a.cmp(b));
    let spool = Arc::new(Mutex::new(spool.file));
    let member = |(name, range): (String, _)| {
        let place = |remark| Diagnostic { member: Some(name.clone()), ..remark };
        let member = Input::Member { name: name.clone(), spool: spool.clone(), range };
        match Archive::of(&member).map_err(place)? {
            Some(_) => {
                Err(place(Diagnostic::new("members", "this is an archive inside an archive; unpack the outer one")))
            }
            None => Ok(member),
        }
    };
    members.into_iter().map(member).collect()
}

struct Unpacking<'a> {
    wanted: Option<&'a Pattern>,
    spool: Spool,
    members: Vec<(String, Range<u64>)>,
    /// The names of the first few members that are skipped.
    others: Vec<String>,
}

impl Unpacking<'_> {
    /// A pattern may name a member with or without its folders.
    fn wants(&mut self, name: &str) -> bool {
        let last = name.rsplit('/').next().unwrap_or(name);
        let is_hidden = name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
        let stem = last.split('.').next().unwrap_or(last).to_uppercase();
        let is_wanted = match self.wanted {
            Some(pattern) => pattern.matches(name) || pattern.matches(last),
            None => !matches!(&*stem, "README" | "LICENSE" | "_SUCCESS"),
        };
        if !is_wanted && !is_hidden && self.others.len() < 10 {
            self.others.push(name.to_owned());
        }
        is_wanted && !is_hidden
    }

    fn add(&mut self, name: String, size: u64, bytes: &mut dyn Read) -> io::Result<()> {
        if self.members.len() == FILES {
            return Err(io::Error::other(format!("the archive has more than the limit of {FILES} files")));
        }
        self.spool.expect(size)?;
        let range = self.spool.add(bytes)?;
        if range.end - range.start < size {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, format!("in {name}")));
        }
        self.members.push((name, range));
        Ok(())
    }

    fn zip(&mut self, input: &Input) -> io::Result<()> {
        let mut zip = ZipArchive::new(BufReader::new(input.open()?)).map_err(damaged)?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(damaged)?;
            let name = tidy(&entry.name().map_err(damaged)?);
            let is_file = entry.is_file();
            let is_encrypted = entry.encrypted();
            let is_usual = [CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&entry.compression());
            drop(entry);
            if is_file && self.wants(&name) {
                let refuse = |why: &str| io::Error::other(format!("{name} in it {why}; unpack it first"));
                if !is_usual && !is_encrypted {
                    return Err(refuse("is packed with another method than deflate"));
                }
                let mut entry = zip.by_index(index).map_err(|error| match error {
                    _ if is_encrypted => refuse("has a password"),
                    error => refuse(&format!("cannot be unpacked ({error})")),
                })?;
                self.add(name, entry.size(), &mut entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, input: &Input) -> io::Result<()> {
        // The limit also holds for what is passed over, and for the long names that the reader keeps in memory.
        let mut tar = tar::Archive::new(stream::unpack(input.open()?)?.0.take(self.spool.limit()));
        for entry in tar.entries()? {
            let mut entry = entry?;
            let name = tidy(&entry.path()?.to_string_lossy());
            self.spool.expect(entry.size())?;
            if entry.header().entry_type().is_file() && self.wants(&name) {
                self.add(name, entry.size(), &mut entry)?;
            }
        }
        // A compression's checksum comes at its very end.
        let mut rest = tar.into_inner();
        io::copy(&mut rest, &mut io::sink())?;
        self.spool.expect(if rest.limit() == 0 { u64::MAX } else { 0 })
    }
}

/// Tidies a member's name for display. The name is never used as a path, so it cannot escape a folder.
fn tidy(name: &str) -> String {
    let parts = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."));
    parts.collect::<Vec<_>>().join("/").replace(char::is_control, " ")
}
