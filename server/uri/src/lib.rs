//! RFC 6570 URI templates that match as well as expand.
//!
//! ```
//! use mcpcast_uri::{Router, Template, Value};
//!
//! let router = Router::new([
//!     (Template::parse("users://{id}{?fields*}")?, "user"),
//!     (Template::parse("users://me")?, "me"),
//! ])?;
//!
//! let (route, variables) = router.find("users://ada%20l?fields=name")?.unwrap();
//! assert_eq!(*route, "user");
//! assert_eq!(variables.get("id"), Some(&Value::One("ada l".into())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What matches
//!
//! | Expression | Matches | May be absent |
//! | --- | --- | --- |
//! | `{x}` | some text within one segment | no |
//! | `{+x}` | some text, slashes included | no |
//! | `{x*}` | a list: `a/b`, or `a,b` | no |
//! | `{a,b}` | `1,2` or `1` | `b` |
//! | `{/x}`, `{.x}`, `{#x}` | that character, then a value | yes |
//! | `{/x*}`, `{.x*}` | that character before each item | yes |
//! | `{?a,b}`, `{&c}`, `{;d}` | parameters in any order; others are ignored | yes |
//! | `{?t*}` | a parameter that may be repeated | yes |
//!
//! A URI is matched first and its values are decoded afterwards, once, so `%2F` never ends a
//! segment and `+` is never a space. Where a URI can be divided in several ways, optional parts
//! count as present and earlier variables take as much as they can.

mod capture;
mod error;
mod expand;
mod local_file;
mod normalize;
mod parse;
mod pattern;
mod prefix;
mod router;
mod template;
mod trie;
mod variables;
mod wildcard;

pub use error::{Conflict, InvalidUri, TemplateError};
pub use normalize::{canonical, change_key, has_scheme};
#[doc(hidden)]
pub use prefix::prefix_key;
pub use router::Router;
pub use template::Template;
pub use variables::{Value, Variables};
