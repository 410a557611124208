//! Whatever a release offered to users is still there. Each list comes from the release itself.

mod chart;
mod cli;
mod controller;
mod crds;
mod reasons;
mod schema;

use std::collections::BTreeSet;

use crate::support::Version;

/// Things that users rely on, each as a line of text.
type Offers = BTreeSet<String>;

/// What `released` has and `current` lacks.
fn gone(released: &Offers, current: &Offers) -> Vec<String> {
    assert!(!released.is_empty(), "nothing was found in the release");
    released.difference(current).map(|offer| format!("{offer} is gone")).collect()
}

#[track_caller]
fn assert_compatible(release: &Version, breaks: &[String]) {
    assert!(breaks.is_empty(), "this breaks users of {}:\n{}", release.name, breaks.join("\n"));
}

/// Version 0.1 had its whole reference on two pages. Later ones have a page for each topic.
fn has_first_manual(version: &Version) -> bool {
    version.source.join("docs/reference.md").exists()
}

/// The lines of a Markdown page from `heading` up to the next heading that is not below it.
fn section<'a>(page: &'a str, heading: &str) -> Vec<&'a str> {
    let level = |line: &str| line.chars().take_while(|c| *c == '#').count();
    let body = page.lines().skip_while(|line| *line != heading).skip(1);
    let lines: Vec<_> = body.take_while(|line| level(line) == 0 || level(line) > level(heading)).collect();
    assert!(!lines.is_empty(), "the page has no section {heading:?}");
    lines
}

/// The texts between backticks.
fn code_spans(line: &str) -> impl Iterator<Item = &str> {
    line.split('`').skip(1).step_by(2)
}

/// The code spans in the first column of each table.
fn first_column<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    lines.iter().filter_map(|line| line.strip_prefix('|')?.split('|').next()).flat_map(code_spans).collect()
}
