//! PEM blocks in text.
//!
//! Markers count only on lines of their own, as in Go: a pair that we accept must load in the servers that use
//! it. The `pem` crate writes, but does not read, since it gives up on all blocks when one is damaged.
//! Text that we do not publish as it stands goes through [`tidy`] first.

use memchr::memmem;
use pem::{EncodeConfig, LineEnding, Pem};

use super::{Error, Hidden, decode_base64};

pub const MAX_BYTES: usize = 1024 * 1024;
pub const MAX_BLOCKS: usize = 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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

/// The same text with each marker at the start of a line of its own. Editors put a byte order mark before one, YAML
/// indents it, and `cat` joins it to the one before. Go skips such a block without a word.
pub fn tidy(text: &[u8]) -> Hidden {
    let mut tidy = Vec::with_capacity(text.len() + MAX_BLOCKS);
    for mut line in text.split_inclusive(|byte| *byte == b'\n') {
        if let Some(begin) = memmem::rfind(line, b"-----BEGIN ")
            && let (before, marker) = line.split_at(begin)
            && before.trim_ascii_start().starts_with(b"-----END ")
        {
            tidy.extend(before.strip_suffix(BYTE_ORDER_MARK).unwrap_or(before).trim_ascii());
            tidy.push(b'\n');
            line = marker;
        }
        let bare = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_start();
        tidy.extend(if bare.starts_with(b"-----") { bare } else { line });
    }
    Hidden::new(tidy)
}

/// How many certificates the text was meant to hold, going by what is left of their markers outside of comments.
pub fn count_certificates(text: &[u8]) -> usize {
    let lines = text.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    let marker = memmem::Finder::new(b" CERTIFICATE---");
    lines.map(|line| marker.find_iter(line).count()).sum::<usize>().div_ceil(2)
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
