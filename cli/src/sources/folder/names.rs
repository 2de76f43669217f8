//! Which names are served, and the ways in which they may be spelled.

use std::ffi::OsStr;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

/// Files that Windows hides by an attribute, which other systems do not see.
const WINDOWS_SYSTEM_FILES: [&str; 3] = ["Thumbs.db", "ehthumbs.db", "desktop.ini"];
/// Starts the name of the lock file that Microsoft Office keeps beside an open document.
const OFFICE_LOCK_PREFIX: &str = "~$";

/// Whether `name` is a single path component that is not hidden.
pub fn is_visible(name: &str) -> bool {
    !name.starts_with('.')
        && !name.starts_with(OFFICE_LOCK_PREFIX)
        && !WINDOWS_SYSTEM_FILES.iter().any(|hidden| name.eq_ignore_ascii_case(hidden))
        && Path::new(name).file_name() == Some(OsStr::new(name))
}

/// Returns `text`, and then its composed (NFC) and decomposed (NFD) forms where they differ from it.
pub fn spellings(text: &str) -> Vec<String> {
    let mut spellings = vec![text.to_owned()];
    if !text.is_ascii() {
        for form in [text.nfc().collect(), text.nfd().collect()] {
            if !spellings.contains(&form) {
                spellings.push(form);
            }
        }
    }
    spellings
}
