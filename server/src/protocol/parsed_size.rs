//! How much memory JSON takes once it is parsed, which can be a hundred times its length.

// These are what `serde_json::Value` allocates: a node of a B-tree, the least capacity of a vector,
// one more value with room to grow, and the least that an allocator gives.
const OBJECT: usize = 640;
const ARRAY: usize = 128;
const ITEM: usize = 64;
const STRING: usize = 32;

/// Estimates what the values in `json` take beyond its own length. It need not be valid.
pub(crate) fn parsed_size(json: &[u8]) -> usize {
    let mut size = 0;
    let mut rest = json;
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' if rest.first() != Some(&b'}') => size += OBJECT,
            b'[' if rest.first() != Some(&b']') => size += ARRAY,
            b',' => size += ITEM,
            b'"' => {
                size += STRING;
                rest = after_string(rest);
            }
            _ => {}
        }
    }
    size
}

/// What follows the string whose contents `text` starts with.
fn after_string(text: &[u8]) -> &[u8] {
    let is_escaped = |quote: usize| {
        text[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    };
    let end = memchr::memchr_iter(b'"', text).find(|&quote| !is_escaped(quote));
    end.map_or(&[], |quote| &text[quote + 1..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_in_a_string_counts_as_structure(texts in prop::collection::vec(r#"[\\"{\[,a]{0,8}"#, 1..5)) {
            let json = serde_json::json!({ "texts": texts }).to_string();
            let expected = OBJECT + STRING + ARRAY + texts.len() * (STRING + ITEM) - ITEM;
            prop_assert_eq!(parsed_size(json.as_bytes()), expected);
        }
    }
}
