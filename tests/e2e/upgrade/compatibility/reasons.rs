//! The reasons of conditions and events.

use strum::VariantArray;

use super::*;

// No test can provoke every reason, and the library keeps the enum private, so its file is compiled in here too.
#[allow(dead_code)]
#[path = "../../../../src/model/reason.rs"]
mod model;

fn documented_reasons(version: &Version) -> Offers {
    if !has_first_manual(version) {
        let page = version.read("docs/troubleshooting/reasons.md");
        return page.lines().filter_map(|line| line.strip_prefix("### ")).map(String::from).collect();
    }
    let page = version.read("docs/reference.md");
    let lines = section(&page, "### Reasons");
    let conditions = first_column(&lines);
    // The reasons that only events have are in the text after the table.
    let after_table = lines.iter().rev().take_while(|line| !line.starts_with('|'));
    let events = after_table.flat_map(|line| code_spans(line));
    conditions.into_iter().chain(events).map(String::from).collect()
}

fn current_reasons() -> Offers {
    model::Reason::VARIANTS.iter().map(ToString::to_string).collect()
}

#[test]
fn the_troubleshooting_page_has_an_entry_for_each_reason_and_no_other() {
    assert_eq!(documented_reasons(&Version::current()), current_reasons());
}

#[test]
fn every_released_reason_remains() {
    let current = current_reasons();
    for release in Version::releases() {
        let released = documented_reasons(release);
        // One from the table and one from the text show that the page was understood.
        assert!(released.contains("InvalidCA") && released.contains("RootStaged"), "{released:?}");
        assert_compatible(release, &gone(&released, &current));
    }
}
