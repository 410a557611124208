//! Tests that each folder imports only from the folders below it, so that no cycle can form.

use std::{fs, path::Path};

/// From the top down.
const CRATE: [&str; 13] = [
    "cli",
    "preview",
    "controller",
    "manifests",
    "providers",
    "cluster",
    "plan",
    "model",
    "telemetry",
    "api",
    "template",
    "material",
    "sync",
];
const PLAN: [&str; 17] = [
    "simulation",
    "format_tests",
    "copy",
    "report",
    "takeover",
    "requests",
    "pki",
    "revoke",
    "publish",
    "sources",
    "capacity",
    "footprint",
    "input",
    "encodings",
    "effects",
    "time",
    "fixture",
];

/// The planner does no I/O, and the code that does I/O for it knows only the model.
const FORBIDDEN: [(&str, &str); 4] =
    [("providers", "plan"), ("cluster", "plan"), ("plan", "telemetry"), ("model", "telemetry")];

/// One file, as the path of its module, and the paths from the crate's root that it names.
struct Module {
    path: Vec<String>,
    imports: Vec<Vec<String>>,
}

fn modules(folder: &Path, parent: &[String]) -> Vec<Module> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let path = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
        if file.is_dir() {
            found.extend(modules(&file, &path));
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            found.push(Module { imports: imports(&fs::read_to_string(&file).unwrap(), &path), path });
        }
    }
    found
}

/// Every path in `code` that starts with `crate` or `super`, with braces expanded.
fn imports(code: &str, module: &[String]) -> Vec<Vec<String>> {
    let lines: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let spaced = ["::", "{", "}", ",", ";", "(", ")", "<", ">", "&", "["]
        .iter()
        .fold(lines.join("\n"), |text, sign| text.replace(sign, &format!(" {sign} ")));
    let tokens: Vec<_> = spaced.split_whitespace().collect();
    let mut paths = Vec::new();
    let mut rest = tokens.as_slice();
    while let Some((first, others)) = rest.split_first() {
        rest = if matches!(*first, "crate" | "super") { expand(rest, module.to_vec(), &mut paths) } else { others };
    }
    paths
}

/// Reads one path, or tree of paths, onto `path`, and gives the tokens after it.
fn expand<'t>(mut tokens: &'t [&'t str], mut path: Vec<String>, paths: &mut Vec<Vec<String>>) -> &'t [&'t str] {
    while let Some((token, rest)) = tokens.split_first() {
        tokens = rest;
        match *token {
            "crate" => path.clear(),
            "super" => path.truncate(path.len().saturating_sub(1)),
            "{" => {
                while tokens[0] != "}" {
                    tokens = expand(tokens, path.clone(), paths);
                    let end = tokens.iter().position(|token| matches!(*token, "," | "}")).unwrap();
                    tokens = &tokens[end + usize::from(tokens[end] == ",")..];
                }
                return &tokens[1..];
            }
            name => path.push(name.into()),
        }
        match tokens.split_first() {
            Some((&"::", rest)) => tokens = rest,
            _ => break,
        }
    }
    paths.push(path);
    tokens
}

/// The child of `parent` that a path leads through.
fn layer<'p>(path: &'p [String], parent: &[&str]) -> Option<&'p str> {
    let name = path.get(parent.len())?;
    path.iter().zip(parent).all(|(a, b)| a == b).then_some(name)
}

fn violations(modules: &[Module], parent: &[&str], order: &[&str]) -> Vec<String> {
    let rank = |name: &str| order.iter().position(|known| *known == name);
    let mut found = Vec::new();
    for module in modules {
        let from = match layer(&module.path, parent) {
            None | Some("lib" | "main" | "layers" | "fixture") => continue,
            Some(from) => from,
        };
        let Some(own_rank) = rank(from) else {
            found.push(format!("{from} has no place in the order"));
            continue;
        };
        for to in module.imports.iter().filter_map(|import| layer(import, parent)) {
            if rank(to).is_some_and(|rank| rank < own_rank) || FORBIDDEN.contains(&(from, to)) {
                found.push(format!("{} imports {to}", module.path.join("::")));
            }
        }
    }
    found
}

#[test]
fn each_folder_imports_only_from_those_below_it() {
    let modules = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
    assert!(modules.iter().any(|module| module.path == ["plan"] && module.imports.len() > 3));
    assert_eq!([violations(&modules, &[], &CRATE), violations(&modules, &["plan"], &PLAN)].concat(), [""; 0]);
}

#[test]
fn an_import_from_above_is_found_however_it_is_written() {
    let cases = [
        ("model::mark", "use crate::{api::{self, Span as S}, material::Hidden};", 0),
        ("model::mark", "use crate::{\n api::{self, Span as S},\n plan::{Plan, plan},\n};", 2),
        ("model::mark", "fn f(_: &crate::plan::Plan) {}", 1),
        ("model::mark", "use super::super::cli;", 1),
        ("model::mark", "// crate::plan\npub(crate) fn f() {}", 0),
        ("cluster::watch", "use crate::plan::Plan;", 1),
        ("elsewhere", "", 1),
    ];
    for (path, code, expected) in cases {
        let path: Vec<_> = path.split("::").map(String::from).collect();
        let module = Module { imports: imports(code, &path), path };
        assert_eq!(violations(&[module], &[], &CRATE).len(), expected, "{code}");
    }
}
