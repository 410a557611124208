//! Writes to standard output, which may be a terminal or a pipe.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const PENDING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const BOLD: Style = Style::new().bold();

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Replaces the control characters in text that somebody else wrote, so that it cannot move the cursor or change
/// colours.
pub fn sanitise(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Prints one line. Styles show only on a terminal, and only if `NO_COLOR` is not set. It is no error if the reader
/// has closed the pipe, as `head` does.
pub fn print_line(line: impl Display) -> io::Result<()> {
    match writeln!(anstream::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Gives `1 value` or `2 values`, for example.
pub fn counted(number: usize, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}
