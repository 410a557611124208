//! Reads objects from a file, a folder or standard input.

use std::{
    fs::{self, DirEntry, File},
    io::{self, Read},
    path::Path,
};

use super::{
    Finding, Object,
    documents::{Accept, parse_objects},
};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// The file names under which kustomize looks for a kustomization.
pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default)]
pub struct Input {
    pub objects: Vec<Object>,
    /// Holds one finding for each file that could not be read.
    pub errors: Vec<Finding>,
}

/// Reads a file, a folder with everything below it, or standard input if `path` is `-`.
pub fn read(path: &Path) -> Input {
    let mut input = Input::default();
    let name = if path == "-" { "(standard input)".into() } else { path.display().to_string() };
    if path == "-" {
        input.add(read_stream(&name, io::stdin(), Accept::ObjectsOnly));
    } else if path.is_dir() {
        input.add_folder(path);
    } else if KUSTOMIZATION_FILES.iter().any(|file| path.ends_with(file)) {
        // A kustomization may leave out its apiVersion and kind.
        input.add(read_file(path, Accept::AnyYaml));
    } else {
        input.add(read_file(path, Accept::ObjectsOnly));
    }
    // A renderer that failed leaves an empty pipe, and that must not pass for a clean render.
    if input.errors.is_empty() && !input.objects.iter().any(Object::has_kind) {
        input.errors.push(Finding::unreadable(&name, None, "holds no Kubernetes object"));
    }
    input
}

impl Input {
    /// Returns the objects if everything could be read, and otherwise the first error.
    pub fn into_result(self) -> Result<Vec<Object>, Finding> {
        match self.errors.into_iter().next() {
            Some(error) => Err(error),
            None => Ok(self.objects),
        }
    }

    fn add(&mut self, result: Result<Vec<Object>, Finding>) {
        match result {
            Ok(objects) => self.objects.extend(objects),
            Err(error) => self.errors.push(error),
        }
    }

    fn add_folder(&mut self, folder: &Path) {
        let entries = match visible_entries(folder) {
            Ok(entries) => entries,
            Err(error) => {
                self.errors.push(io_failure(&folder.display().to_string(), &error));
                return;
            }
        };
        for entry in entries {
            let path = entry.path();
            // `file_type` does not follow symbolic links, so a link to a folder cannot lead in a circle.
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                self.add_folder(&path);
            } else if has_manifest_extension(&path) {
                self.add(read_file(&path, Accept::AnyYaml));
            }
        }
    }
}

/// Lists a folder in the order of the names, without those that start with a dot.
fn visible_entries(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(DirEntry::file_name);
    Ok(entries)
}

fn has_manifest_extension(path: &Path) -> bool {
    let Some(extension) = path.extension() else { return false };
    MANIFEST_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub fn read_file(path: &Path, accept: Accept) -> Result<Vec<Object>, Finding> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| io_failure(&name, &error))?;
    read_stream(&name, file, accept)
}

/// Reads what a renderer has printed.
pub fn read_render(name: &str, output: &[u8]) -> Result<Vec<Object>, Finding> {
    read_stream(name, output, Accept::ObjectsOnly)
}

fn read_stream(name: &str, stream: impl Read, accept: Accept) -> Result<Vec<Object>, Finding> {
    let mut bytes = Vec::new();
    let size = stream.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| io_failure(name, &error))?;
    if size as u64 > MAX_FILE_BYTES {
        let message = format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Finding::unreadable(name, None, message));
    }
    parse_objects(name, &bytes, accept)
}

fn io_failure(name: &str, error: &io::Error) -> Finding {
    Finding::unreadable(name, None, format!("cannot be read: {error}"))
}
