//! Expands `${NAME}` in the strings of a configuration file, and `~` in paths.

use std::path::{Path, PathBuf};

use super::reader::Env;

const ESCAPE_HINT: &str = "write `$${` for a literal `${`";

/// Replaces `${NAME}` and `${NAME:-default}`. A variable's value is not expanded in turn.
pub fn expand(mut text: &str, env: Env<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = after;
            continue;
        }
        let malformed = || format!("has a `${{` that is not `${{NAME}}`; {ESCAPE_HINT}");
        let (reference, rest) = after.split_once('}').ok_or_else(malformed)?;
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            return Err(malformed());
        }
        let value = env(name).filter(|value| !value.is_empty()).or(default.map(String::from));
        let value = value.ok_or_else(|| {
            format!(
                "the environment variable {name} is not set, or is empty; set it, or {ESCAPE_HINT}"
            )
        })?;
        expanded.extend([before, &value]);
        text = rest;
    }
    Ok(expanded + text)
}

/// Returns where `path` leads from the directory `base`.
///
/// A leading `~` means the home directory, unless the path exists as it is written. No shell
/// expands it in a file, or when a host starts the binary.
pub fn resolve_path(base: &Path, path: &Path) -> PathBuf {
    let as_written = base.join(path);
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if !as_written.exists() => home.join(rest),
        _ => as_written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(text: &str) -> Result<String, String> {
        expand(text, &|name| match name {
            "A" => Some("${B}".into()),
            "EMPTY" => Some(String::new()),
            _ => None,
        })
    }

    #[test]
    fn variables_defaults_and_escapes_expand_once() {
        assert_eq!(run("x${A}-${B:-é}${EMPTY:-}$${A} $5 {id}").unwrap(), "x${B}-é${A} $5 {id}");
    }

    #[test]
    fn a_missing_value_is_an_error_rather_than_an_empty_secret() {
        assert!(run("${B}").unwrap_err().contains("variable B is not set"));
        assert!(run("${EMPTY}").unwrap_err().contains("variable EMPTY"));
        assert!(!run("pa${ss-word}").unwrap_err().contains("word"));
    }
}
