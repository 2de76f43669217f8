//! From an annotated function or method to the builder calls that declare it.

use mcpcast_uri::Template;
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, Lit, Meta};

use crate::handler::{Callee, Handler};
use crate::options::{BuilderCall, Options};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Resource,
    Tool,
    Prompt,
}

impl Kind {
    /// Returns the name of the attribute, which is also that of the catalog's method.
    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Self::Resource => "resource",
            Self::Tool => "tool",
            Self::Prompt => "prompt",
        }
    }

    /// Recognizes an attribute such as `#[tool]` or `#[mcpcast::tool]`.
    pub(crate) fn of_attribute(attribute: &Attribute) -> Option<Self> {
        let name = &attribute.path().segments.last()?.ident;
        [Self::Resource, Self::Tool, Self::Prompt].into_iter().find(|kind| name == kind.attribute())
    }
}

/// Returns an expression that builds the `Resource`, `Tool` or `Prompt`.
pub(crate) fn build(
    kind: Kind,
    options: Options,
    callee: &Callee,
    attributes: &[Attribute],
) -> syn::Result<TokenStream> {
    let name = callee.signature.ident.unraw().to_string();
    let constructor = match (kind, &options.uri) {
        (Kind::Resource, Some(uri)) => {
            let template =
                Template::parse(&uri.value()).map_err(|error| Error::new(uri.span(), error))?;
            let handler = Handler::for_resource(callee, &template, uri.span())?.into_expression();
            quote!(::mcpcast::Resource::new(#uri, #handler).name(#name))
        }
        (Kind::Resource, None) => {
            let message = r#"give the URI first, as in #[resource("notebook://entries/{id}")]"#;
            return Err(Error::new(callee.signature.ident.span(), message));
        }
        (_, Some(text)) => {
            let message = r#"write this as `name = "..."` or `description = "..."`"#;
            return Err(Error::new(text.span(), message));
        }
        (Kind::Tool, None) => {
            let handler = Handler::for_tool_or_prompt(callee, kind)?.into_expression();
            quote!(::mcpcast::Tool::new(#name, #handler))
        }
        (Kind::Prompt, None) => {
            let handler = Handler::for_tool_or_prompt(callee, kind)?.into_expression();
            quote!(::mcpcast::Prompt::new(#name, #handler))
        }
    };
    let description = doc_comment(attributes).map(|text| quote!(.description(#text)));
    let calls = options
        .calls
        .iter()
        .map(|BuilderCall { method, arguments }| quote!(.#method(#(#arguments),*)));
    Ok(quote!(#constructor #description #(#calls)*))
}

fn doc_comment(attributes: &[Attribute]) -> Option<String> {
    let mut lines = Vec::new();
    for attribute in attributes {
        if let Meta::NameValue(doc) = &attribute.meta
            && doc.path.is_ident("doc")
            && let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &doc.value
        {
            let line = line.value();
            lines.push(line.strip_prefix(' ').unwrap_or(&line).to_owned());
        }
    }
    let text = lines.join("\n").trim().to_owned();
    if text.is_empty() { None } else { Some(text) }
}
