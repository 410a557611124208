//! The tutorial, typed into one shell on a playground. Each `text` block is what the `sh` block before it prints.

use super::*;

/// The page shows this where the reader gets a random password.
const SAMPLE_PASSWORD: &str = "kT7vQ2mXw9RbN4cLz8HdY3pF";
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

/// What stands for a time, a date, a duration or the value of a request.
const VARIES: &str = "#";

fn steady_words(line: &str) -> Vec<&str> {
    let words = line.split([' ', '=', '(']).filter(|word| !word.is_empty());
    let varies = |word: &str| word.starts_with(|c: char| c.is_ascii_digit()) && word.parse::<u32>().is_err();
    words.map(|word| if varies(word) { VARIES } else { word }).collect()
}

/// `--wait` polls, so it can print brief states that the page does not show. Those lines begin with a duration.
fn agree(shown: &str, printed: &str) -> bool {
    let shown: Vec<_> = shown.lines().map(steady_words).collect();
    let mut printed: Vec<_> = printed.lines().map(steady_words).collect();
    printed.retain(|line| line.first() != Some(&VARIES) || shown.contains(line));
    printed.dedup_by(|line, before| line == before && line.first() == Some(&VARIES));
    shown == printed
}

#[test]
fn only_times_and_brief_states_may_differ() {
    assert!(agree("rotate=2030-4f\n5s  Idle (0s ago)", "rotate=2027-a1\n0s  waiting\n10s  Idle (2s ago)"));
    for printed in ["5s Idle\n59 created", "5s Idle\n60 failed", "5s Idle\n60 created\n1 failed", "60 created", ""] {
        assert!(!agree("5s Idle\n60 created", printed), "{printed:?}");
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
        let Step { commands, shown } = step;
        assert!(agree(shown, &printed), "{commands}\nprinted:\n{printed}\nbut the page shows:\n{shown}");
    }
}
