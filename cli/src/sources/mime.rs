//! Guesses a file's MIME type.

use std::path::Path;

/// Returns the type that the file's name alone suggests.
pub fn by_name(path: &Path) -> Option<&'static str> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    // `mime_guess` takes many source files for videos or archives, and lacks some newer types.
    Some(match extension.as_str() {
        "ts" | "mts" | "cts" | "tsx" => TYPESCRIPT,
        "js" | "mjs" | "cjs" => "text/javascript",
        "py" | "pyi" => "text/x-python",
        "go" => "text/x-go",
        "java" => "text/x-java",
        "rb" => "text/x-ruby",
        "php" => "text/x-php",
        "sh" | "bash" | "zsh" => "text/x-shellscript",
        "mdx" => "text/markdown",
        "rst" => "text/x-rst",
        "tex" => "text/x-tex",
        "sql" => "application/sql",
        "toml" => "application/toml",
        "yaml" | "yml" => "application/yaml",
        "jsonl" | "ndjson" => "application/jsonl",
        "mod" | "org" | "sc" | "scm" | "lock" | "tpl" => "text/plain",
        other => mime_guess::from_ext(other).first_raw().filter(|guess| *guess != OCTET_STREAM)?,
    })
}

/// Returns the type of a file that has been read, and so is known to be text or not.
pub fn of_file(path: &Path, is_text: bool) -> &'static str {
    match (by_name(path), is_text) {
        (Some(TYPESCRIPT), false) => "video/mp2t",
        (Some(known), _) => known,
        (None, true) => "text/plain",
        (None, false) => OCTET_STREAM,
    }
}

/// Whether the file's name says that it is an image, a recording, a font or a PDF.
pub fn is_media(path: &Path) -> bool {
    let kinds = ["image/", "audio/", "video/", "font/", "application/pdf"];
    by_name(path).is_some_and(|mime_type| {
        kinds.iter().any(|kind| mime_type.starts_with(kind)) && !mime_type.ends_with("+xml")
    })
}

const TYPESCRIPT: &str = "text/x-typescript";
const OCTET_STREAM: &str = "application/octet-stream";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides_and_the_contents_break_ties() {
        for (name, is_text, expected) in [
            ("a/README.MD", true, "text/markdown"),
            ("app.ts", true, "text/x-typescript"),
            ("clip.ts", false, "video/mp2t"),
            ("go.mod", true, "text/plain"),
            ("Main.java", true, "text/x-java"),
            ("logo.svg", true, "image/svg+xml"),
            ("latin1.csv", false, "text/csv"),
            ("Makefile", true, "text/plain"),
            ("core", false, "application/octet-stream"),
        ] {
            assert_eq!(of_file(Path::new(name), is_text), expected, "{name}");
        }
    }
}
