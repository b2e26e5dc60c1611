//! What must be otherwise in a container: nobody can reach its loopback, and its own files go when it does.
//!
//! The image lays copies of the pipeline's files over the originals, so that `run` and the unit stay as they were.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    path::{Path, PathBuf},
};

use weir_core::fault::RunError;

use super::{
    places::{Gathered, lexical},
    secrets::filled,
    texts::{Spot, Texts},
};
use crate::plan::Pipeline;

/// It is in the image's volume.
pub const OUTPUT_FOLDER: &str = "/var/lib/weir/output";

#[derive(Default)]
pub struct Image {
    /// The pipeline's files as the image has them, by their places.
    pub texts: BTreeMap<PathBuf, String>,
    /// The places of the files that are both carried and written. The volume starts with a copy of them.
    pub seeds: BTreeSet<PathBuf>,
    pub has_output: bool,
    pub ports: Vec<Port>,
}

pub struct Port {
    /// As in `5140/udp`.
    pub inside: String,
    /// The address and port of the machine that it is published on, as the pipeline has them.
    pub outside: String,
}

impl Image {
    pub fn of(
        pipeline: &Pipeline,
        texts: &Texts<'_>,
        gathered: &Gathered,
        root: &Path,
        notes: &mut Vec<String>,
    ) -> Result<Image, RunError> {
        let mut image = Image::default();
        let mut own = texts.clone();
        let is_written = |place: &Path| gathered.uses.iter().any(|used| used.is_output && used.place == place);
        for used in gathered.uses.iter().filter(|used| is_written(&used.place)) {
            let anchor = lexical(&used.anchor);
            let below = anchor.strip_prefix(root).into_iter().flatten();
            let folders: String = below.map(|folder| format!("{}/", folder.display())).collect();
            own.set(&used.spot, format!("{OUTPUT_FOLDER}/{folders}{}", texts.current_text(&used.spot)));
            image.seeds.extend(gathered.copies.contains_key(&used.place).then(|| used.place.clone()));
            image.has_output = true;
        }
        for node in pipeline.nodes().iter().filter(|node| node.inputs.is_empty() && !node.is_bypassed) {
            let spot = Spot::of_setting(node, &["listen".to_owned()]);
            let written = texts.current_text(&spot);
            let Some(kind) = node.kind.filter(|_| !written.is_empty()) else { continue };
            let address = filled(&written, &pipeline.files[node.files.file].params);
            let (host, port) = address.trim().rsplit_once(':').unwrap_or(("", address.trim()));
            if port.parse::<u16>().is_err() || host.contains("${") || !texts.holds(node) {
                let advice = "In the image, it must be 0.0.0.0 and a port, and that port must be published.";
                notes.push(format!("`{}` listens at {address}. {advice}", node.id));
                continue;
            }
            // A parameter for the port can still be set.
            let written_port = written.rsplit_once(':').map(|(_, port)| port);
            let is_port_alone = !address.contains(':');
            let written_port = written_port.unwrap_or(if is_port_alone { &written } else { port });
            own.set(&spot, format!("0.0.0.0:{written_port}"));
            let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
            image.ports.push(Port {
                inside: format!("{port}/{}", kind.listens_on),
                outside: format!("{}:{port}", if is_address { host } else { "127.0.0.1" }),
            });
        }
        if image.has_output || !image.ports.is_empty() {
            image.texts = own.finish()?;
        }
        Ok(image)
    }
}
