//! Checks that a crate's top-level modules import one another in one direction only.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Lists each place where a module of the crate with this `root_file` names one that does not come
/// before it in `layers`. With no such place, there can be no cycle.
///
/// A name that the root re-exports counts as its module's. A module that `layers` lacks is listed
/// too.
pub fn imports_against_layers(root_file: &Path, layers: &[&str]) -> Vec<String> {
    let source = root_file.parent().expect("the root file is in a folder");
    let reexports = reexports(root_file, layers);
    let rank = |name: &str| {
        let module = reexports.get(name).map_or(name, String::as_str);
        layers.iter().position(|layer| *layer == module)
    };
    let mut violations = Vec::new();
    for file in rust_files(source).into_iter().filter(|file| file != root_file) {
        let relative = file.strip_prefix(source).expect("it was found there").with_extension("");
        let modules: Vec<_> = relative.iter().filter(|part| *part != "mod").collect();
        let Some(own_rank) = rank(&modules[0].to_string_lossy()) else {
            violations.push(format!("{} belongs to no layer", relative.display()));
            continue;
        };
        let mut named = Vec::new();
        collect_root_names(tokens_of(&file), modules.len(), &mut named);
        for name in named {
            if rank(&name).is_some_and(|other| other > own_rank) {
                violations.push(format!("{} imports {name}", relative.display()));
            }
        }
    }
    violations.sort();
    violations
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).expect("the source can be listed") {
        let path = entry.expect("the source can be listed").path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

fn tokens_of(file: &Path) -> TokenStream {
    fs::read_to_string(file).expect("the source can be read").parse().expect("it is Rust")
}

/// For each name that the root imports from one of the layers, that layer.
fn reexports(root_file: &Path, layers: &[&str]) -> HashMap<String, String> {
    let tokens: Vec<_> = tokens_of(root_file).into_iter().collect();
    let mut layer_of = HashMap::new();
    for window in tokens.windows(5) {
        let layer = window[1].to_string();
        if window[0].to_string() == "use" && layers.contains(&layer.as_str()) {
            for name in first_segments(&window[4]) {
                layer_of.insert(name, layer.clone());
            }
        }
    }
    layer_of
}

/// Adds the first segment of each path in `tokens` that starts at the crate's root, whether by
/// `crate::` or by as many `super::` as the tokens are modules deep.
fn collect_root_names(tokens: TokenStream, depth: usize, names: &mut Vec<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is = |index: usize, text: &str| match tokens.get(index) {
        Some(TokenTree::Group(_)) | None => false,
        Some(token) => token.to_string() == text,
    };
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && is(index - 2, "mod");
            collect_root_names(group.stream(), depth + usize::from(is_module), names);
        }
        // A segment and its `::` are three tokens.
        let segments = if is(index, "crate") {
            1
        } else if (0..depth).all(|step| is(index + 3 * step, "super")) {
            depth
        } else {
            continue;
        };
        if is(index + 1, ":")
            && let Some(next) = tokens.get(index + 3 * segments)
        {
            names.extend(first_segments(next));
        }
    }
}

/// The name that `token` is, or the first segment of each path in it if it is a `{…}` list.
fn first_segments(token: &TokenTree) -> Vec<String> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let tokens: Vec<_> = group.stream().into_iter().collect();
            let paths = tokens.split(|token| token.to_string() == ",");
            paths.filter_map(<[_]>::first).map(ToString::to_string).collect()
        }
        other => vec![other.to_string()],
    }
}
