//! Parsing one page of a list as it arrives, so that only one item is in memory at a time.

use std::mem;

use serde::Deserialize;

use super::Item;
use crate::cluster::{Failure, client::parse};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PageMetadata {
    pub resource_version: String,
    /// Empty on the last page.
    #[serde(rename = "continue")]
    pub continue_token: String,
}

#[derive(Deserialize)]
pub struct Envelope {
    pub metadata: PageMetadata,
}

/// Cuts a page into its items and the rest, and leaves the parsing of each to serde.
///
/// `items` is the only array at the top of a list. It comes after `metadata` for built-in kinds, and before it for
/// custom resources.
#[derive(Default)]
pub struct PageParser {
    /// The page without its items.
    envelope: Vec<u8>,
    /// What has arrived of the current item.
    item: Vec<u8>,
    /// How many objects and arrays are open.
    depth: usize,
    in_items: bool,
    token: Token,
}

#[derive(Clone, Copy, Default)]
enum Token {
    #[default]
    Structure,
    String,
    /// The byte after a backslash in a string.
    Escaped,
}

/// The depth between two items: inside the page and its array.
const BETWEEN_ITEMS: usize = 2;

impl PageParser {
    /// Takes bytes off the front of `input` until an item is complete. Gives `None` when it needs more.
    pub fn next_item(&mut self, input: &mut &[u8]) -> Result<Option<Item>, Failure> {
        while let Some(&first) = input.first() {
            // Nearly all bytes are inside strings, and those are copied in runs.
            let run = match self.token {
                Token::String => memchr::memchr2(b'"', b'\\', input).unwrap_or(input.len()),
                Token::Structure | Token::Escaped => 0,
            };
            let (bytes, rest) = input.split_at(run.max(1));
            *input = rest;

            let (was_in_item, was_in_items) = (self.is_in_item(), self.in_items);
            if run == 0 {
                self.advance(first);
            }
            if was_in_item || self.is_in_item() {
                self.item.extend_from_slice(bytes);
            } else if !(was_in_items && self.in_items) {
                self.envelope.extend_from_slice(bytes);
            }
            if was_in_item && !self.is_in_item() {
                return parse(&mem::take(&mut self.item)).map(Some);
            }
        }
        Ok(None)
    }

    /// Fails if the page was cut short.
    pub fn finish(self) -> Result<PageMetadata, Failure> {
        parse(&self.envelope).map(|Envelope { metadata }| metadata)
    }

    fn is_in_item(&self) -> bool {
        self.in_items && self.depth > BETWEEN_ITEMS
    }

    fn advance(&mut self, byte: u8) {
        match (self.token, byte) {
            (Token::Escaped, _) | (Token::Structure, b'"') => self.token = Token::String,
            (Token::String, b'\\') => self.token = Token::Escaped,
            (Token::String, b'"') => self.token = Token::Structure,
            (Token::Structure, b'{' | b'[') => {
                self.depth += 1;
                if self.depth == BETWEEN_ITEMS {
                    self.in_items = byte == b'[';
                }
            }
            (Token::Structure, b'}' | b']') => {
                self.depth = self.depth.saturating_sub(1);
                if self.depth < BETWEEN_ITEMS {
                    self.in_items = false;
                }
            }
            (Token::Structure | Token::String, _) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn parse_in_chunks(page: &[u8], size: usize) -> Result<(Vec<Item>, PageMetadata), Failure> {
        let (mut parser, mut items) = (PageParser::default(), Vec::new());
        for mut chunk in page.chunks(size) {
            while let Some(item) = parser.next_item(&mut chunk)? {
                items.push(item);
            }
        }
        Ok((items, parser.finish()?))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_page_gives_the_same_however_it_is_cut_and_fails_if_it_is_cut_short(
            names in prop::collection::vec(r#"[\[\]{}",:\\aé\n]{0,8}"#, 0..5),
            token in r#"[\[\]{}"\\a]{0,4}"#,
            items_first: bool,
            size in 1..40usize,
            cut: prop::sample::Index,
        ) {
            let spec = |name: &String| json!({"items": [[name], {name: {}}]});
            let items: Value = names.iter().map(|name| json!({"metadata": {"name": name}, "spec": spec(name)})).collect();
            let metadata = json!({"resourceVersion": "7", "continue": token});
            let page = if items_first {
                format!(r#"{{"items":{items},"kind":"List","metadata":{metadata}}}"#)
            } else {
                format!(r#"{{"kind": "List", "metadata": {metadata:#}, "items": {items:#}}}"#)
            };

            let (items, metadata) = parse_in_chunks(page.as_bytes(), size).unwrap();
            prop_assert_eq!((metadata.resource_version, metadata.continue_token), ("7".into(), token));
            prop_assert_eq!(items.len(), names.len());
            for (item, name) in items.iter().zip(&names) {
                prop_assert_eq!(&item.metadata.name, name);
                prop_assert_eq!(serde_json::from_str::<Value>(item.spec.as_ref().unwrap().get()).unwrap(), spec(name));
            }
            prop_assert!(parse_in_chunks(&page.as_bytes()[..cut.index(page.len())], size).is_err());
        }
    }

    #[test]
    fn an_empty_page_may_have_null_for_its_items() {
        let (items, metadata) = parse_in_chunks(br#"{"metadata":{"resourceVersion":"7"},"items":null}"#, 5).unwrap();
        assert!(items.is_empty());
        assert_eq!(metadata.resource_version, "7");
    }

    #[test]
    fn an_item_is_given_and_forgotten_before_its_page_ends() {
        let start = format!(r#"{{"items":[{},"#, json!({"metadata": {"annotations": {"a": "x".repeat(200_000)}}}));
        let (mut parser, mut input) = (PageParser::default(), start.as_bytes());
        assert!(parser.next_item(&mut input).unwrap().is_some());
        assert!(parser.next_item(&mut input).unwrap().is_none());
        assert!(parser.item.capacity() + parser.envelope.capacity() < 100);
    }
}
