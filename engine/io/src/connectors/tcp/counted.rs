//! Syslog's octet counting (RFC 6587): each message follows its length and a space.

use weir_formats::Transcript;
use weir_node::LinkError;

const MOST_DIGITS: usize = 9;

/// Whether a stream that starts like this is counted. `None` until enough of it has come to tell.
pub fn is_counted(start: &[u8]) -> Option<bool> {
    let digits = start.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match start[digits..] {
        _ if digits > MOST_DIGITS => Some(false),
        [] => None,
        _ if digits == 0 => Some(false),
        [b' '] | [b' ', b'<'] => None,
        [b' ', b'<', b'0'..=b'9', ..] => Some(true),
        _ => Some(false),
    }
}

#[derive(Default)]
pub struct Counted {
    held: Vec<u8>,
    /// What is still to come of a message that is too long.
    to_skip: usize,
}

impl Counted {
    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    /// Hands on the messages that these bytes complete. After an error there is no telling where the next one starts.
    pub fn push(
        &mut self,
        bytes: &[u8],
        most_bytes: usize,
        mut take: impl FnMut(&[u8]) -> Result<(), LinkError>,
    ) -> Result<(), LinkError> {
        self.held.extend_from_slice(bytes);
        let mut rest = &self.held[..];
        let result = loop {
            let skipped = self.to_skip.min(rest.len());
            rest = rest[skipped..].trim_ascii_start();
            self.to_skip -= skipped;
            let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let length = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<usize>().ok());
            match (length, after) {
                (_, []) if digits.len() <= MOST_DIGITS => break Ok(()),
                (Some(length), [b' ', message @ ..]) if message.len() < length.min(most_bytes + 1) => break Ok(()),
                (Some(length), [b' ', message @ ..]) => {
                    take(&message[..length.min(most_bytes + 1)])?;
                    rest = message;
                    self.to_skip = length;
                }
                _ => break Err(LinkError::Broken("a message does not start with its length".to_owned())),
            }
        };
        self.held.drain(..self.held.len() - rest.len());
        self.held.shrink_to(self.held.len().max(1 << 16) * 2);
        result
    }

    pub fn break_off(&self) -> Option<Transcript> {
        (!self.held.is_empty()).then(|| Transcript::of_unreadable(&self.held, "this is not a whole counted message"))
    }
}
