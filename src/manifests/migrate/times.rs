//! Finds the time of rendering in a text, as Helm's `now` leaves it there.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use regex::bytes::{Regex, RegexBuilder};

use super::{draws::Draws, options::Options};

/// A render may be this much older than the run that reads it, with room for any time zone.
const RECENT: SignedDuration = SignedDuration::from_hours(72);

static TIME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    // Go prints a time as `2006-01-02 15:04:05.999 -0700 MST m=+0.01`, and RFC 3339 is a shorter form of that.
    let clock = r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d| [+-]\d{4}( [A-Z+-][A-Z0-9]+)?( m=\+[\d.]+)?)?";
    let with_dashes = format!(r"20\d\d-[01]\d-[0-3]\d({clock})?");
    let compact = r"20\d\d[01]\d[0-3]\d([T-]?\d{4}(\d\d)?Z?)?";
    let unix = r"[12]\d{9}(\d{3}){0,3}";
    RegexBuilder::new(&format!(r"\b({with_dashes}|{compact}|{unix})\b")).unicode(false).build().ok()
});

/// Returns the times in a value that are recent in every render. Renders within one second agree on the time, so it
/// need not vary.
pub fn times_of_rendering(value: &Draws) -> Vec<Draws> {
    value.find_all(recent_times)
}

pub fn has_recent_time(text: &[u8]) -> bool {
    !recent_times(text).is_empty()
}

/// Whether a text that is the same in every render is the time of rendering all the same, because the renders were made
/// within one second. That is assumed only of an exact time within the last hour, since a person may have written it.
pub fn is_shared_time_of_rendering(text: &str, options: &Options) -> bool {
    let time = text.parse().ok().or_else(|| Timestamp::from_second(text.parse().ok()?).ok());
    let is_just_now = |time: Timestamp| Timestamp::now().duration_since(time).abs() <= SignedDuration::from_hours(1);
    !options.renders_span_time && time.is_some_and(is_just_now)
}

fn recent_times(text: &[u8]) -> Vec<Vec<u8>> {
    let times = TIME.iter().flat_map(|pattern| pattern.find_iter(text));
    times.map(|time| time.as_bytes().to_vec()).filter(|time| is_recent(time)).collect()
}

fn is_recent(time: &[u8]) -> bool {
    let digits: String = time.iter().filter(|byte| byte.is_ascii_digit()).map(|byte| char::from(*byte)).collect();
    let as_date = digits.get(..8).and_then(|day| day.parse::<Date>().ok()?.to_zoned(TimeZone::UTC).ok());
    let as_unix = digits.get(..10).and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    let mut readings = as_date.map(|day| day.timestamp()).into_iter().chain(as_unix);
    readings.any(|reading| Timestamp::now().duration_since(reading).abs() <= RECENT)
}
