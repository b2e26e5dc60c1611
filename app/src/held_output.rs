//! What a run prints while it is not yet sure that it has read its files rightly.

use std::{
    io::{self, Seek, Write},
    sync::{Arc, Mutex, PoisonError},
};

use tempfile::SpooledTempFile;

/// More than this waits in a temporary file.
const MEMORY_BYTES: usize = 8 << 20;
/// A run that prints more than this fails, and is repeated after a whole survey, which lets it print at once.
const MOST_BYTES: u64 = 1 << 30;

/// Clones share the same text.
#[derive(Clone)]
pub struct HeldOutput(Arc<Mutex<SpooledTempFile>>);

impl HeldOutput {
    pub fn new() -> HeldOutput {
        HeldOutput(Arc::new(Mutex::new(SpooledTempFile::new(MEMORY_BYTES))))
    }

    pub fn text(&self) -> io::Result<String> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.rewind().and_then(|()| io::read_to_string(&mut *held))
    }

    /// Writes all that it holds to the standard output.
    pub fn release(&self) -> io::Result<()> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.rewind()?;
        let mut stdout = io::BufWriter::with_capacity(1 << 20, io::stdout().lock());
        io::copy(&mut *held, &mut stdout).and_then(|_| stdout.flush())
    }
}

impl Write for HeldOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if held.stream_position()? > MOST_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        held.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
