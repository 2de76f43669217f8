//! The YAML or TOML block at the top of a document.

use toml::de::DeTable;

/// Returns the title that the front matter of `text` gives, and the text that follows the block.
pub fn split_title(text: &str) -> (Option<String>, &str) {
    if let Some((block, body)) = split(text, "---") {
        (yaml_title(block), body)
    } else if let Some((block, body)) = split(text, "+++") {
        (toml_title(block), body)
    } else {
        (None, text)
    }
}

/// If the first line is `fence`, returns the text before the next such line and the text after it.
fn split<'a>(text: &'a str, fence: &str) -> Option<(&'a str, &'a str)> {
    let (_, rest) = text.split_once('\n').filter(|(first, _)| first.trim_end() == fence)?;
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == fence {
            return Some((&rest[..length], &rest[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

fn toml_title(block: &str) -> Option<String> {
    let table = DeTable::parse(block).ok()?;
    Some(table.get_ref().get("title")?.get_ref().as_str()?.to_owned())
}

/// Reads the one key by itself, since front matter often holds template code that is not YAML.
fn yaml_title(block: &str) -> Option<String> {
    let mut lines = block.lines();
    let first = lines.find_map(|line| line.strip_prefix("title:"))?.trim();
    let is_block_scalar = first.starts_with(['>', '|']);
    let mut parts = if is_block_scalar { Vec::new() } else { vec![first] };
    parts.extend(lines.take_while(|line| line.starts_with(' ')).map(str::trim));
    let value = parts.join(" ");
    let value = value.trim();
    if is_block_scalar {
        Some(value.to_owned())
    } else if value.starts_with('"') {
        serde_json::Deserializer::from_str(value).into_iter().next()?.ok()
    } else if let Some(quoted) = value.strip_prefix('\'') {
        Some(quoted.rsplit_once('\'')?.0.replace("''", "'"))
    } else {
        value.split(" #").next().map(String::from)
    }
}
