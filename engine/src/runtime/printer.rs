//! The standard output, which any number of sinks may share.

use std::io::{self, BufWriter, Write};

use weir_core::{
    event::{Batch, merge_order},
    fault::RunError,
};
use weir_node::Encoded;

pub struct Printer(BufWriter<Box<dyn Write + Send>>);

fn failed(error: io::Error) -> RunError {
    RunError::io("write to the standard output", &error)
}

impl Printer {
    pub fn new(instead: Option<Box<dyn Write + Send>>) -> Printer {
        Printer(BufWriter::with_capacity(64 << 10, instead.unwrap_or_else(|| Box::new(io::stdout()))))
    }

    /// Writes what each sink printed in one step, in key order, so that where steps are cut doesn't show.
    pub fn print(&mut self, printed: &[&(Batch, Encoded)]) -> Result<(), RunError> {
        if let [(_, only)] = printed[..] {
            self.write(&only.bytes)?;
        } else {
            for (sink, row) in merge_order(&printed.iter().map(|(events, _)| events.keys()).collect::<Vec<_>>()) {
                let encoded = &printed[sink].1;
                self.write(&encoded.bytes[row.checked_sub(1).map_or(0, |last| encoded.ends[last])..encoded.ends[row]])?;
            }
        }
        // An alert shouldn't wait in a buffer for the next one.
        self.flush()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), RunError> {
        self.0.write_all(bytes).map_err(failed)
    }

    pub fn flush(&mut self) -> Result<(), RunError> {
        self.0.flush().map_err(failed)
    }
}
