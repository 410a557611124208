//! The tutorial, typed into one shell on a playground. Each `text` block is what the `sh` block before it prints.

use super::*;

/// The page shows this where the reader gets a random password.
const SAMPLE_PASSWORD: &str = "kT7vQ2mXw9RbN4cLz8HdY3pF";
/// A line of the page that stands for any number of lines.
const MORE: &str = "...";
const END_OF_STEP: &str = "=== end of step ===";

struct Step {
    commands: String,
    shown: String,
}

fn steps() -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for CodeBlock { language, text } in code_blocks("tutorial/README.md") {
        match &*language {
            "sh" => steps.push(Step { commands: text, shown: String::new() }),
            "text" => steps.last_mut().unwrap().shown = text,
            other => panic!("a block in {other:?} would go untested"),
        }
    }
    steps
}

/// The words of a line, with `#` for each time, date, duration and request value.
fn steady_words(line: &str) -> Vec<String> {
    let steady = |word: &str| {
        let (name, value) = word.split_once('=').unwrap_or(("", word));
        let is_count = value.chars().all(|c| c.is_ascii_digit());
        let varies = value.starts_with(|c: char| c.is_ascii_digit()) && !is_count;
        if varies { format!("{name}#") } else { word.to_owned() }
    };
    line.split_whitespace().map(steady).collect()
}

fn agree(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([], _) => printed.is_empty(),
        ([MORE, rest @ ..], _) => (0..=printed.len()).any(|skipped| agree(rest, &printed[skipped..])),
        (_, []) => false,
        ([want, wanted @ ..], [got, others @ ..]) => steady_words(want) == steady_words(got) && agree(wanted, others),
    }
}

#[test]
fn only_times_and_elided_lines_may_differ() {
    assert!(agree(&["2s  asked for rotate=2030-4f", MORE, "done"], &["10s  asked for rotate=2027-a1", "a", "done"]));
    for printed in [&["59 created"][..], &["60 failed"], &["60 created", "1 failed"], &[]] {
        assert!(!agree(&["60 created"], printed), "{printed:?}");
    }
}

#[test]
fn every_step_prints_what_the_page_shows() {
    let (playground, shell, steps) = (Playground::start(), Shell::new(), steps());
    playground.open_to_reader(&shell.dir);
    let typed: String = steps.iter().map(|step| format!("{}echo '{END_OF_STEP}'\n", step.commands)).collect();
    // A reader's shell goes on after a command has failed. The time limit ends a loop that waits in vain.
    shell.write("tutorial.sh", typed);
    let ended = shell.try_run("timeout 10m bash tutorial.sh 2>&1");

    let outputs: Vec<_> = ended.text.split_terminator(&format!("{END_OF_STEP}\n")).collect();
    assert_eq!((ended.code, outputs.len()), (0, steps.len()), "{}", ended.text);
    let first_password = steps.iter().position(|step| step.shown.trim() == SAMPLE_PASSWORD).unwrap();
    let password = outputs[first_password].trim();
    assert!(password.len() == SAMPLE_PASSWORD.len() && password.chars().all(char::is_alphanumeric), "{password}");

    for (step, output) in steps.iter().zip(outputs) {
        let printed = output.replace(password, SAMPLE_PASSWORD);
        let agrees = agree(&Vec::from_iter(step.shown.lines()), &Vec::from_iter(printed.lines()));
        assert!(agrees, "{}\nprinted:\n{printed}\nbut the page shows:\n{}", step.commands, step.shown);
    }
}
