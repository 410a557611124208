//! Durations as people write them: `90s`, `1h30m`, `1.5h`, `2160h`, `90d`, `2w`.

use std::{borrow::Cow, fmt, str::FromStr};

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const SECOND: i128 = 1_000;
/// Each unit with its milliseconds, in the order in which they are written.
const UNITS: [(&str, i128); 6] =
    [("w", 604_800_000), ("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", SECOND), ("ms", 1)];
const PRINTED_UNITS: [(char, i64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];
/// Of a number, on each side of its point.
const MAX_DIGITS: usize = 9;
/// Numbers are read in parts of this size, so that every fraction is exact.
const BILLIONTHS: i128 = 1_000_000_000;
const MAX_TEXT: usize = 40;
const MAX_SECONDS: i64 = 36_500 * 86_400;

pub(super) const PATTERN: &str = concat!(
    "^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?",
    "([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$",
);
pub(super) const FORM: &str = "a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m, s and ms \
    in that order; months and years vary in length, so write 30d or 365d";

/// Whole seconds, at most 100 years. A fraction of a second is rounded up, so only zero is read as no time at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(i64);

impl Span {
    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds)
    }

    pub const fn days(days: i64) -> Self {
        Self(days * 86_400)
    }

    pub const fn get(self) -> SignedDuration {
        SignedDuration::from_secs(self.0)
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() || text.len() > MAX_TEXT {
            return Err(FORM);
        }
        let is_in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut later_units = UNITS.iter();
        let (mut rest, mut total) = (text, 0);
        while !rest.is_empty() {
            let (number, after) = rest.split_at(rest.find(|c| !is_in_number(c)).ok_or(FORM)?);
            let (unit, after) = after.split_at(after.find(is_in_number).unwrap_or(after.len()));
            let (_, milliseconds) = later_units.find(|(name, _)| *name == unit).ok_or(FORM)?;
            total += in_billionths(number).ok_or(FORM)? * milliseconds;
            rest = after;
        }
        let one_second = SECOND * BILLIONTHS;
        match i64::try_from((total + one_second - 1) / one_second) {
            Ok(seconds @ ..=MAX_SECONDS) => Ok(Self(seconds)),
            _ => Err("a duration is at most 36500d"),
        }
    }
}

/// `number` holds only digits and points.
fn in_billionths(number: &str) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    if [whole, fraction].iter().any(|digits| !(1..=MAX_DIGITS).contains(&digits.len())) {
        return None;
    }
    format!("{whole}{fraction:0<MAX_DIGITS$}").parse().ok()
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        for (unit, seconds) in PRINTED_UNITS {
            if rest >= seconds || (self.0 == 0 && seconds == 1) {
                write!(f, "{}{unit}", rest / seconds)?;
                rest %= seconds;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "minLength": 2,
            "maxLength": MAX_TEXT,
            "pattern": PATTERN,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_documented_forms_parse() {
        for (text, seconds) in [("90s", 90), ("1h30m", 5400), ("2160h", 7_776_000), ("90d", 7_776_000), ("0s", 0)] {
            assert_eq!(text.parse(), Ok(Span(seconds)), "{text}");
        }
    }

    /// Digests are made from the value, so equal values are no edit.
    #[test]
    fn other_spellings_give_the_same_value() {
        for (text, plain) in [
            ("1.5h", "1h30m"),
            ("0.1h", "6m"),
            ("2w1.25d", "15d6h"),
            ("2160h0m0s", "90d"),
            ("1m2000ms", "62s"),
            ("0.5s500ms", "1s"),
            ("500ms", "1s"),
            ("1.001s", "2s"),
            ("0.0ms", "0s"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap(), plain.parse().unwrap(), "{text}");
        }
    }

    #[test]
    fn other_forms_are_refused() {
        for text in
            ["", "5", "s", "-5s", "+5s", "1y", "1M", "1.h", ".5h", "1.2.3h", "1,5h", "30m1h", "1h1h", " 5s", "1h5"]
        {
            assert_eq!(text.parse::<Span>(), Err(FORM), "{text}");
        }
        for text in ["36501d", "9999999999s", "999999999.999999999w"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
        assert!("1".repeat(1 << 20).parse::<Span>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_is_printed_parses_back(seconds in 0..=MAX_SECONDS) {
            prop_assert_eq!(Span(seconds).to_string().parse(), Ok(Span(seconds)));
        }

        #[test]
        fn any_text_is_refused_or_within_the_limit(text in "[0-9wdhms é.-]{0,45}") {
            prop_assert!(text.parse::<Span>().map_or(true, |span| (0..=MAX_SECONDS).contains(&span.0)));
        }
    }
}
