//! The parameters of a handler.

use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Ident, Pat, PatType, Signature, Type};

use crate::types;

/// The types that a tool or prompt takes from the server without being marked `#[context]`.
pub(crate) const BUILT_IN_EXTRACTORS: &[&str] = &["State", "Context", "Caller", "Args"];

#[derive(Clone)]
pub(crate) struct Parameter {
    /// The name that it binds, if its pattern is just a name.
    pub(crate) ident: Option<Ident>,
    pub(crate) ty: Type,
    /// Its doc comment and its `serde` and `schemars` attributes.
    pub(crate) field_attributes: Vec<Attribute>,
    pub(crate) is_marked_context: bool,
}

impl Parameter {
    /// Reads every parameter but `self`, and removes the attributes that Rust does not allow there.
    pub(crate) fn take_all(signature: &mut Signature) -> Vec<Self> {
        let mut parameters = Vec::new();
        for input in &mut signature.inputs {
            if let FnArg::Typed(typed) = input {
                parameters.push(Self::take(typed));
            }
        }
        parameters
    }

    fn take(typed: &mut PatType) -> Self {
        let is_marked_context = !take_attributes(&mut typed.attrs, &["context"]).is_empty();
        let field_attributes = take_attributes(&mut typed.attrs, &["doc", "serde", "schemars"]);
        let ident = match &*typed.pat {
            Pat::Ident(pattern) => Some(pattern.ident.clone()),
            _ => None,
        };
        Self { ident, ty: (*typed.ty).clone(), field_attributes, is_marked_context }
    }

    /// Returns the name that clients use: `r#type` is `type`, and `_unused` is `unused`.
    pub(crate) fn name(&self) -> Option<String> {
        let name = self.ident.as_ref()?.unraw().to_string();
        Some(name.strip_prefix('_').unwrap_or(&name).to_owned())
    }

    /// Whether the last segment of its type's path is one of `names`.
    pub(crate) fn is_of_type(&self, names: &[&str]) -> bool {
        types::is_named(&self.ty, names)
    }
}

fn take_attributes(attributes: &mut Vec<Attribute>, names: &[&str]) -> Vec<Attribute> {
    let is_wanted =
        |attribute: &mut Attribute| names.iter().any(|name| attribute.path().is_ident(name));
    attributes.extract_if(.., is_wanted).collect()
}
