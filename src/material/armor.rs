//! PEM blocks in text.
//!
//! Markers count only on lines of their own, as in Go: a pair that we accept must load in the servers that use
//! it. The `pem` crate writes, but does not read, since it gives up on all blocks when one is damaged.

use pem::{EncodeConfig, LineEnding, Pem};

use super::{Error, Hidden, decode_base64};

pub const MAX_BYTES: usize = 1024 * 1024;
pub const MAX_BLOCKS: usize = 1024;

pub struct Block<'a> {
    pub label: &'a str,
    /// `None` when the end marker is missing.
    body: Option<&'a [u8]>,
}

impl Block<'_> {
    pub fn decode(&self) -> Result<Hidden, Error> {
        let body = self.body.ok_or_else(|| Error::new("a PEM block has no matching END line"))?;
        decode_base64(body).map_err(|_| Error::new("a PEM block is not valid base64"))
    }

    pub fn is_encrypted(&self) -> bool {
        self.label.starts_with("ENCRYPTED ") || self.body.is_some_and(|body| body.starts_with(b"Proc-Type:"))
    }
}

/// All blocks, or an error for text past the limits.
pub fn read(text: &[u8]) -> Result<Vec<Block<'_>>, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::new("the PEM text is larger than the limit of 1 MiB"));
    }
    let blocks = scan(text);
    if blocks.len() > MAX_BLOCKS {
        return Err(Error(format!("the PEM text holds more than the limit of {MAX_BLOCKS} blocks")));
    }
    Ok(blocks)
}

/// The blocks that lie within the limits.
pub fn read_leniently(text: &[u8]) -> Vec<Block<'_>> {
    let mut blocks = scan(text.get(..MAX_BYTES).unwrap_or(text));
    blocks.truncate(MAX_BLOCKS);
    blocks
}

/// Stops one block past the limit.
fn scan(text: &[u8]) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut body_start = None;
    let mut offset = 0;
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        if let Some(label) = marker_label(line, b"-----BEGIN ") {
            blocks.push(Block { label, body: None });
            body_start = Some(offset + line.len());
            if blocks.len() > MAX_BLOCKS {
                break;
            }
        } else if let Some(label) = marker_label(line, b"-----END ") {
            // Any END line closes the open block, but only one with the same label gives it a body.
            if let Some(start) = body_start
                && let Some(block) = blocks.last_mut()
                && block.label == label
            {
                block.body = text.get(start..offset);
            }
            body_start = None;
        }
        offset += line.len();
    }
    blocks
}

fn marker_label<'a>(line: &'a [u8], prefix: &[u8]) -> Option<&'a str> {
    let label = line.strip_prefix(prefix)?.trim_ascii_end().strip_suffix(b"-----")?;
    str::from_utf8(label).ok()
}

/// 64 columns, LF, a final newline.
pub fn write(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}
