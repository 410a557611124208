//! Commands, flags, their values and their environment variables, according to each binary's help.

use super::*;
use crate::support::*;

/// Adds what the command with these words offers, and what its subcommands do.
fn add_offers(version: &Version, words: &[&str], offers: &mut Offers) {
    let help = run(command(&version.binary).args(words).arg("-h"));
    let call = [&["secretsource"], words].concat().join(" ");
    let mut heading = "";
    let mut parameter = "";
    for line in help.lines() {
        if !line.starts_with(' ') {
            heading = line;
            continue;
        }
        let line = line.trim_start();
        if heading == "Commands:" {
            let subcommand = line.split(' ').next().unwrap();
            offers.insert(format!("{call} {subcommand}"));
            if subcommand != "help" {
                add_offers(version, &[words, &[subcommand]].concat(), offers);
            }
            continue;
        }
        // A line begins like `-n, --namespace <NS>`, unless it goes on with the description of the one before.
        if line.starts_with('-') {
            for flag in line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'))
            {
                offers.insert(format!("{call} {flag}"));
                parameter = flag;
            }
        } else if line.starts_with('<') {
            parameter = "<argument>";
        }
        if let Some(values) = note(line, "possible values") {
            offers.extend(values.split(", ").map(|value| format!("{call} {parameter} {value}")));
        }
        if let Some(variable) = note(line, "env") {
            offers.insert(format!("{variable}... {call}"));
        }
    }
}

/// The text of a note such as `[env: NAME=]`.
fn note<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("[{label}: "))?;
    rest.split(']').next()
}

fn offers(version: &Version) -> Offers {
    let mut offers = Offers::new();
    add_offers(version, &[], &mut offers);
    offers
}

#[test]
fn every_released_command_and_flag_remains() {
    let current = offers(&Version::current());
    for release in Version::releases() {
        let released = offers(release);
        // One of each kind shows that the help was understood.
        for sample in [
            "secretsource crds",
            "secretsource status -n",
            "secretsource status --namespace",
            "secretsource rotate --until retired",
            "secretsource completions <argument> zsh",
            "SECRETSOURCE_LOG=... secretsource run",
        ] {
            assert!(released.contains(sample), "{sample} is not among {released:#?}");
        }
        assert_compatible(release, &gone(&released, &current));
    }
}
