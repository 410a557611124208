//! The manual as a whole. The examples of a guide are tested beside the feature that it describes.

mod examples;
mod links;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// The Markdown and YAML files in and below a folder.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|e| e == "md" || e == "yaml")).collect()
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_in(&repository().join("docs"));
    pages.extend(["README.md", "CONTRIBUTING.md"].map(|page| repository().join(page)));
    pages
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}
