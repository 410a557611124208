//! Decodes a file to text, however an editor or a shell saved it.

/// Helm prints lines that start like this among its manifests. A line of a value is indented, so it never does.
const HELM_LOG_PREFIXES: [&str; 4] = ["Pulled: ", "Digest: sha256:", "WARNING: ", "level=WARN "];
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The bytes are not text from this line on.
pub struct NotText {
    pub line: usize,
}

impl NotText {
    fn after(valid: &str) -> Self {
        Self { line: valid.matches('\n').count() + 1 }
    }
}

/// Accepts UTF-8 and UTF-16 with any line ending. Every line keeps its number.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    // Without a byte order mark, UTF-16 shows by the zero byte in its first character.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => decode_utf8(bytes)?,
    };
    // The parser would take a NUL for the end of the input.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(NotText::after(before));
    }
    Ok(clean_lines(&text))
}

fn decode_utf8(bytes: &[u8]) -> Result<String, NotText> {
    let Some(chunk) = bytes.utf8_chunks().next() else { return Ok(String::new()) };
    if chunk.invalid().is_empty() { Ok(chunk.valid().into()) } else { Err(NotText::after(chunk.valid())) }
}

fn decode_utf16(bytes: &[u8], to_code_unit: fn([u8; 2]) -> u16) -> Result<String, NotText> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(to_code_unit)) {
        text.push(character.map_err(|_| NotText::after(&text))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(NotText::after(&text)) }
}

/// Makes every line ending `\n`, drops byte order marks, and blanks Helm's log lines.
fn clean_lines(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for line in text.replace("\r\n", "\n").replace('\r', "\n").split_inclusive('\n') {
        // Files that were joined have a byte order mark in the middle.
        let line = line.trim_start_matches(BYTE_ORDER_MARK);
        if HELM_LOG_PREFIXES.iter().any(|prefix| line.starts_with(prefix)) {
            cleaned.push('\n');
        } else {
            cleaned.push_str(line);
        }
    }
    cleaned
}
