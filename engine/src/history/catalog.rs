//! The files of a state folder's `history`: one for each edition and each kept checkpoint, which never change.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, BufReader, ErrorKind},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use weir_core::{
    disk::{
        self,
        frames::{self, Format, Frame, damaged, replace_file},
        private,
    },
    event::{Key, Micros},
};

use crate::{
    debug::Bucket,
    journal::{Epoch, Marks},
};

pub const HISTORY: &str = "history";
pub const EDITIONS: &str = "editions";
pub const CHECKPOINTS: &str = "checkpoints";
pub const RESULTS: &str = "results";
pub const REBUILDS: &str = "rebuilds";
/// The file that names the journals' folder, if they are in a recording.
pub const JOURNALS: &str = "journals";

/// A first frame that is quick to read, and a compressed second. Its versions are those of the folder's own checkpoints,
/// whose nodes it holds.
const FORMAT: Format = Format { magic: b"weir history", version: 3 };

/// How an edition came to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Start,
    Restart,
    Reload,
    Deploy,
    Rollback,
}

impl Cause {
    pub fn word(self) -> &'static str {
        match self {
            Cause::Start => "start",
            Cause::Restart => "restart",
            Cause::Reload => "reload",
            Cause::Deploy => "deploy",
            Cause::Rollback => "rollback",
        }
    }
}

/// An edition as the log of deployments has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogLine {
    /// Editions are counted from 1.
    pub edition: u64,
    /// When it began to run, by the wall clock.
    pub at: String,
    pub cause: Cause,
    /// Who deployed it, and from where.
    pub by: String,
    /// What became of the nodes that did not keep their state.
    pub remarks: String,
}

/// One pipeline that ran, with its secrets hidden.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptEdition {
    #[serde(flatten)]
    pub log: LogLine,
    /// The edition that a rollback from this one goes to.
    pub previous: Option<u64>,
    /// Its paths start in the folder `history`.
    pub epoch: Epoch,
    /// The files in that folder that it reads.
    pub copies: Vec<PathBuf>,
    /// The files that were too large to copy, each with its length.
    pub originals: Vec<(PathBuf, u64)>,
    /// Where the edition before it ended.
    pub after: Option<Marks>,
    /// Whether that edition was cut off by a crash, and may have sent more.
    pub follows_crash: bool,
    /// By node that kept its state, the id that it had.
    pub predecessors: BTreeMap<String, String>,
    pub rebuilt: BTreeSet<String>,
    /// As the checkpoints of its run have it.
    pub digest: u64,
    /// Set if it was deployed: a hash of the run's own pipeline file, in whose place it runs until that changes.
    pub replaces: Option<u64>,
    /// The parameters that were set when it was deployed.
    pub sets: Vec<(String, String)>,
}

/// What is known of a kept checkpoint without loading it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub number: u64,
    pub edition: u64,
    pub is_first_of_edition: bool,
    /// By the wall clock.
    pub saved_at: Micros,
    /// Where the part that was furthest behind stood, and the one furthest ahead.
    pub earliest: Key,
    pub through: Key,
    pub marks: Marks,
    /// By rank, the first entry of each journal that a replay from here needs.
    pub entries: BTreeMap<u16, u64>,
    pub events_read: u64,
    /// How many events each sink had taken and each port had given, by its name.
    pub counts: BTreeMap<String, u64>,
    /// By sink, the two parts of the id that its next event got.
    pub next_ids: BTreeMap<String, (String, u64)>,
    /// The files in `records` that have its state.
    pub records: BTreeSet<u64>,
    /// The events and firings since the checkpoint before it.
    pub buckets: Vec<Bucket>,
}

/// The results that reached sinks between a kept checkpoint and the one before it, or the first of them. Each is a
/// port's name and an encoded `KeptBatch`. With them, a search replays only the stretch that has what it seeks.
pub type Results = Vec<(String, Vec<u8>)>;

/// All that a history holds, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    pub editions: Vec<KeptEdition>,
    pub checkpoints: Vec<Summary>,
    /// The event time that the run had reached at its newest checkpoint, kept or not.
    pub present: Option<Micros>,
}

/// The path within a state folder of one numbered file of the history.
pub fn name_of(part: &str, number: u64) -> PathBuf {
    [HISTORY, part, &format!("{number:010}")].iter().collect()
}

pub fn numbers_in(state: &Path, part: &str) -> Vec<u64> {
    let paths = disk::entries(&state.join(HISTORY).join(part));
    paths.iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
}

/// The files of a kept checkpoint.
pub fn files_of(state: &Path, checkpoint: u64) -> [PathBuf; 2] {
    [CHECKPOINTS, RESULTS].map(|part| state.join(name_of(part, checkpoint)))
}

/// A file that stays only takes room.
pub fn remove_checkpoint(state: &Path, number: u64) {
    files_of(state, number).iter().for_each(|path| _ = fs::remove_file(path));
}

/// Where the journals of a state folder's run are.
pub fn journals_of(state: &Path) -> PathBuf {
    fs::read_to_string(state.join(HISTORY).join(JOURNALS)).map_or_else(|_| state.join("sources"), PathBuf::from)
}

impl Catalog {
    /// With the present, which costs the reading of a checkpoint.
    pub fn read_whole(state: &Path) -> io::Result<Catalog> {
        let present = crate::service::StateContents::time_of(state);
        Catalog::read(state).map(|catalog| Catalog { present, ..catalog })
    }

    /// A run may be adding and deleting files meanwhile. One that is damaged only shortens the history.
    pub fn read(state: &Path) -> io::Result<Catalog> {
        // An edition is written before its checkpoints, so they are listed in the other order.
        let checkpoints = numbers_in(state, CHECKPOINTS);
        let mut catalog = Catalog::default();
        for number in numbers_in(state, EDITIONS) {
            catalog.editions.extend(unless_lost(read_edition(state, number))?);
        }
        for number in checkpoints {
            let read = File::open(state.join(name_of(CHECKPOINTS, number)));
            catalog.checkpoints.extend(unless_lost(read.and_then(|file| read_head(&mut BufReader::new(file))))?);
        }
        // Without the edition after it, it isn't known where one ended.
        let editions = &catalog.editions;
        let unbroken = editions.windows(2).rfind(|pair| pair[0].log.edition + 1 != pair[1].log.edition);
        let first = unbroken.map(|pair| &pair[1]).or(editions.first()).map_or(u64::MAX, |first| first.log.edition);
        let last = editions.last().map_or(0, |last| last.log.edition);
        catalog.checkpoints.retain(|summary: &Summary| (first..=last).contains(&summary.edition));
        Ok(catalog)
    }
}

fn unless_lost<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if [ErrorKind::NotFound, ErrorKind::InvalidData].contains(&error.kind()) => Ok(None),
        read => read.map(Some),
    }
}

pub fn read_edition(state: &Path, number: u64) -> io::Result<KeptEdition> {
    serde_json::from_slice(&fs::read(state.join(name_of(EDITIONS, number)))?)
        .map_err(|error| damaged(error.to_string()))
}

pub fn write_edition(state: &Path, edition: &KeptEdition) -> io::Result<()> {
    put(&state.join(name_of(EDITIONS, edition.log.edition)), &serde_json::to_vec_pretty(edition)?)
}

fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    private::create_folder(disk::folder_of(path)).and_then(|()| replace_file(path, bytes))
}

fn read_head<T: DeserializeOwned>(file: &mut BufReader<File>) -> io::Result<T> {
    FORMAT.decode(file, |_, body| postcard::from_bytes(body))
}

/// Writes a file whose head can be read without its body.
pub fn write(path: &Path, head: &impl Serialize, body: &impl Serialize) -> io::Result<()> {
    let mut bytes = FORMAT.encode(head)?;
    let body = postcard::to_stdvec(body).map_err(io::Error::other)?;
    frames::push(&zstd::bulk::compress(&body, 1)?, &mut bytes)?;
    put(path, &bytes)
}

pub fn read_body<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let mut file = BufReader::new(File::open(path)?);
    let version = FORMAT.decode(&mut file, |version, _| Ok(version))?;
    let Frame::Whole(frame, _) = frames::read(&mut file, version)? else { return Err(damaged("it is damaged")) };
    let senseless = |_| damaged("its contents make no sense");
    let compressed: &[u8] = postcard::from_bytes(&frame).map_err(senseless)?;
    postcard::from_bytes(&zstd::decode_all(compressed)?).map_err(senseless)
}
