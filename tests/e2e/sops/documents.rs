//! Random files for `sops` to encrypt, in each of its formats.

use fastrand::Rng;
use serde_json::json;

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", "plain", " both ends ", "two\nlines\n", "tab\there", "é🔑\u{2028}", "it's \"quoted\"", "a: b # c", "a=b;c", "`x`",
    "back\\slash", "true", "null", "~", "007", "1e3", "1_000", "0x1F", "2.50", "yes", "12:30", "2024-01-02", "<a&b>", "{}",
    "- x", "%", "\u{7f}\u{85}", "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]",
];
const JSON_SCALARS: &[&str] = &[
    "true",
    "false",
    "null",
    "0",
    "-17",
    "73000001",
    "2.50",
    "-0.000001234",
    "1.0",
    "1e21",
    "6.02e-23",
    "0.30000000000000004",
];
const ONLY_YAML: &[&str] = &["9223372036854775807", "0o17", "2024-01-02", "2024-01-02T03:04:05.250+02:00", "True", "~"];
/// They tell the rules for keys apart.
const SUFFIXES: &[&str] = &["", "", "", "_unencrypted", "_secret"];
const INNER_KEYS: &[&str] = &["k", "sops", "a:b", "two words", "é", "1", "true"];
/// They tell the rules for comments apart.
const COMMENTS: &[&str] = &["# a note", "#no space", "# sops:enc", "# sops:dec"];

pub const RULES: [&str; 7] = [
    "",
    "--unencrypted-suffix _secret",
    "--encrypted-suffix _secret",
    "--unencrypted-regex '^k[02]|\\w_secret$'",
    "--encrypted-regex '^k[13]|(?i)_SECRET$'",
    "--unencrypted-comment-regex sops:dec",
    "--encrypted-comment-regex sops:enc",
];

pub struct Author(pub Rng);

impl Author {
    fn pick(&mut self, all: &[&'static str]) -> &'static str {
        all[self.0.usize(..all.len())]
    }

    /// Keys differ by their `number`. Those at the top are fit for a Secret.
    fn key(&mut self, depth: usize, number: usize) -> String {
        let start = if depth == 0 { "k" } else { self.pick(INNER_KEYS) };
        format!("{start}{number}{}", self.pick(SUFFIXES))
    }

    fn scalar(&mut self) -> String {
        if self.0.bool() { json!(self.pick(TEXTS)).to_string() } else { self.pick(JSON_SCALARS).into() }
    }

    /// Each document has top-level keys of its own.
    pub fn yaml(&mut self, documents: usize) -> String {
        Vec::from_iter((0..documents).map(|i| self.yaml_block(0, 10 * i, false))).join("---\n")
    }

    fn yaml_block(&mut self, depth: usize, first: usize, is_list: bool) -> String {
        let (mut text, indent) = (String::new(), "  ".repeat(depth));
        for number in first..first + self.0.usize(1..if depth == 0 { 9 } else { 4 }) {
            if self.0.u8(..4) == 0 {
                text += &format!("{indent}{}\n", self.pick(COMMENTS));
            }
            let start = if is_list { "-".into() } else { format!("{}:", json!(self.key(depth, number))) };
            let value = match self.0.u8(..10) {
                0..4 if depth < 4 => {
                    let is_list = self.0.bool();
                    format!("\n{}", self.yaml_block(depth + 1, 0, is_list))
                }
                4 => format!(" {}\n", self.pick(&["[]", "{}"])),
                5 => format!(" {}\n", self.pick(ONLY_YAML)),
                6 => format!(" {} {}\n", self.scalar(), self.pick(COMMENTS)),
                _ => format!(" {}\n", self.scalar()),
            };
            text += &format!("{indent}{start}{value}");
        }
        // YAML does not allow these raw.
        text.replace('\u{7f}', "\\x7f").replace('\u{85}', "\\N").replace('\u{2028}', "\\L")
    }

    pub fn json(&mut self, depth: usize) -> String {
        let count = self.0.usize(if depth == 0 { 1..9 } else { 0..4 });
        match self.0.u8(..5) {
            kind if depth == 0 || (kind == 0 && depth < 4) => {
                let entries = (0..count).map(|i| format!("{}: {}", json!(self.key(depth, i)), self.json(depth + 1)));
                format!("{{{}}}", Vec::from_iter(entries).join(", "))
            }
            1 if depth < 4 => format!("[{}]", Vec::from_iter((0..count).map(|_| self.json(depth + 1))).join(", ")),
            _ => self.scalar(),
        }
    }

    pub fn dotenv(&mut self) -> String {
        self.lines(|key, text| format!("{key}={}", text.replace('\n', "\\n")))
    }

    pub fn ini(&mut self) -> String {
        let mut text = String::new();
        for number in 0..self.0.usize(1..4) {
            if number > 0 || self.0.bool() {
                text += &format!("[{}]\n", self.key(0, number));
            }
            text += &self.lines(|key, text| format!(r#"{key} = """{text}""""#));
        }
        text
    }

    fn lines(&mut self, line: fn(String, &str) -> String) -> String {
        let mut text = String::new();
        for number in 0..self.0.usize(1..7) {
            if self.0.u8(..4) == 0 {
                text += &format!("{}\n", self.pick(COMMENTS));
            }
            text += &format!("{}\n", line(self.key(0, number), self.pick(TEXTS)));
        }
        text
    }

    pub fn binary(&mut self) -> Vec<u8> {
        (0..self.0.usize(1..300)).map(|_| self.0.u8(..)).collect()
    }
}
