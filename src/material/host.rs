//! The names by which clients reach a server.

use std::net::IpAddr;

const LONGEST_NAME: usize = 253;
const LONGEST_LABEL: usize = 63;
/// The two editions of IDNA spell these differently, so that `faß.de` is one of two domains.
const AMBIGUOUS_LETTERS: [char; 5] = ['ß', 'ẞ', 'ς', '\u{200c}', '\u{200d}'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    Dns(String),
    Ip(IpAddr),
}

impl Host {
    /// `None` for text that is neither an IP address nor a DNS name.
    pub fn parse(text: &str) -> Option<Self> {
        match text.parse() {
            Ok(address) => Some(Self::Ip(address)),
            Err(_) => canonical_dns_name(text).map(Self::Dns),
        }
    }
}

/// A DNS name as a certificate must spell it: in lower case, in punycode and without a final dot. The first label may
/// be a wildcard. `None` for text that is no DNS name, or could be two.
pub fn canonical_dns_name(text: &str) -> Option<String> {
    if text.contains(AMBIGUOUS_LETTERS) {
        return None;
    }
    let text = text.strip_suffix('.').unwrap_or(text);
    // IDNA also checks labels that start with `xn--`, and clients take those as they are.
    let name = if text.is_ascii() { text.to_ascii_lowercase() } else { idna::domain_to_ascii(text).ok()? };
    let is_label = |label: &str| {
        (1..=LONGEST_LABEL).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let is_name = name.len() <= LONGEST_NAME && name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label);
    is_name.then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_one_meaning_gets_one_spelling() {
        let cases = [
            ("Web.Example.com", Some("web.example.com")),
            ("web.example.com.", Some("web.example.com")),
            ("_sip.xn--a.example.com", Some("_sip.xn--a.example.com")),
            ("Bücher.example.", Some("xn--bcher-kva.example")),
            ("bu\u{308}cher.example", Some("xn--bcher-kva.example")),
            ("*.bücher.example", Some("*.xn--bcher-kva.example")),
            ("faß.example", None),
            ("web.example.com..", None),
            ("web.*.example.com", None),
            ("bü cher.example", None),
            ("*.", None),
            (".", None),
        ];
        for (text, expected) in cases {
            assert_eq!(canonical_dns_name(text).as_deref(), expected, "{text}");
        }
        assert_eq!(canonical_dns_name(&"ü".repeat(63)), None, "a label is measured in punycode");
    }
}
