//! Prints the outcome of a migration: first what is wrong, then what was done, then what is left to do.

use std::{collections::BTreeMap, io, path::Path};

use crate::{
    cli::output::{BAD, BOLD, PENDING, counted, print_line, sanitise, styled},
    manifests::{Finding, migrate::Migration},
};

/// A note that applies to more places than this lists only these.
const MAX_PLACES: usize = 20;

pub const CONFLICT_ADVICE: &str = "\
The Component in --out may already be deployed, so migrate does not change its values. To go on, do one of these:
  - Run migrate with the same input and flags as when it wrote the Component. If you have since taken a value out of
    the chart's values, give a long dummy value for it.
  - If the Component has never been deployed, delete the folder.
  - To remove or replace a value, delete it from secretsources.yaml, with every key that contains it. If the value is
    in Vault, delete it there too.";

pub fn problems(migration: &Migration) -> io::Result<()> {
    let report = &migration.report;
    for (label, findings) in [("conflict", &report.conflicts), ("problem", &report.problems)] {
        for finding in findings {
            print_line(format_args!("{}: {finding}", styled(BAD, label)))?;
        }
        if !findings.is_empty() {
            print_line("")?;
        }
    }
    Ok(())
}

pub fn summary(migration: &Migration, out: &Path) -> io::Result<()> {
    print_line(styled(BOLD, format_args!("Wrote the Component {}\n", out.display())))?;
    for line in &migration.summary {
        print_line(sanitise(line))?;
    }
    if migration.summary.is_empty() { print_line("It replaces no Secret.\n") } else { print_line("") }
}

/// Prints each message once, with the places that it applies to.
pub fn notes(migration: &Migration) -> io::Result<()> {
    let mut by_message = BTreeMap::<&str, Vec<&Finding>>::new();
    for note in &migration.report.notes {
        by_message.entry(&note.message).or_default().push(note);
    }
    let label = styled(PENDING, "note");
    for (message, notes) in &by_message {
        if let [only] = notes.as_slice() {
            print_line(format_args!("{label}: {only}"))?;
            continue;
        }
        print_line(format_args!("{label}: each of these {} {}", notes.len(), sanitise(message)))?;
        for note in notes.iter().take(MAX_PLACES) {
            print_line(format_args!("  {}", sanitise(&note.place())))?;
        }
        if notes.len() > MAX_PLACES {
            print_line(format_args!("  and {} more", notes.len() - MAX_PLACES))?;
        }
    }
    if by_message.is_empty() { Ok(()) } else { print_line("") }
}

/// `newly_stored` is `None` without `--push`.
pub fn vault_advice(migration: &Migration, newly_stored: Option<usize>) -> io::Result<()> {
    let total: usize = migration.stored.values().map(|fields| fields.len()).sum();
    if total == 0 {
        return Ok(());
    }
    print_line(match newly_stored {
        Some(new) => format!("Stored {} in Vault; {} already there.", counted(new, "value"), total - new),
        None => format!(
            "Vault needs {} from the render. Unless an earlier run has stored the real values, run this again with --push.",
            counted(total, "value")
        ),
    })?;
    print_line("Then replace those secrets in the chart's values with dummies. Make each dummy long and unique.\n")
}

/// Says what the given renders were too few to show.
pub fn advice_on_renders(migration: &Migration, count: usize) -> io::Result<()> {
    if count == 1 && !migration.stored.is_empty() {
        print_line(
            "With one render, a value that the chart makes at random looks fixed, and would replace the value in use.",
        )?;
        print_line("If the chart has such values, use --chart or give more renders.\n")
    } else if migration.needs_more_renders {
        print_line(format_args!("The alphabets are guessed from {count} renders. With --chart, they are certain.\n"))
    } else {
        Ok(())
    }
}
