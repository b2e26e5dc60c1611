//! Makes a `file` source a live one that is sent the file, to compare a pipeline live with its replay.

use std::{path::PathBuf, sync::Arc};

use weir_io::connectors::{Receiver, Receiving, Reception, Setup};
use weir_node::{Behaviour, Build, Category, Delivery, LinkError};

use crate::{
    Pipeline,
    plan::{Doubles, LoadedFrom, Replaced},
};

/// The same pipeline, in which each file arrives as a stream in random pieces.
pub fn live_twin(pipeline: &Pipeline, seed: u64) -> Pipeline {
    let LoadedFrom { text, options, .. } = (*pipeline.loaded_from).clone();
    let doubles = Arc::new(Twins { folder: pipeline.loaded_from.folder(), seed });
    Pipeline::of(LoadedFrom { text, options, doubles: Some(doubles), ..LoadedFrom::default() })
}

struct Twins {
    folder: PathBuf,
    seed: u64,
}

impl Doubles for Twins {
    fn build(&self, node: &Replaced<'_>, cx: &mut Build<'_>) -> Option<Behaviour> {
        if node.kind.name != "file" || node.kind.category != Category::Source {
            return None;
        }
        let bytes = std::fs::read(self.folder.join(node.settings["path"].as_str()?)).unwrap();
        let mut settings = node.settings.clone();
        // A slow machine must not be taken for a silence.
        settings["idle"] = "off".into();
        // A file comes out wholly sorted, and so does a stream that waits for its end.
        if settings["slack"].is_null() || settings["slack"] == "auto" {
            settings["slack"] = "36500d".into();
        }
        let receiving: Receiving = serde_json::from_value(settings).unwrap();
        receiving.source(Setup::new(cx), Some(Sent { bytes, seed: self.seed }))
    }
}

struct Sent {
    bytes: Vec<u8>,
    seed: u64,
}

impl Receiver for Sent {
    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut stream = to.stream(None);
        let mut rest = &self.bytes[..];
        let deliver = |records| to.inlet.deliver(Delivery { records, ..Delivery::default() });
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(random.usize(1..2000)));
            deliver(stream.push(piece).unwrap())?;
        }
        deliver(stream.finish().unwrap())
    }
}
