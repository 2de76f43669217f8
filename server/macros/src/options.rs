//! An attribute's options, each of which becomes a call to the builder method of its name.

use quote::format_ident;
use syn::parse::{Parse, ParseStream};
use syn::{
    Error, Expr, Ident, LitStr, Token, parenthesized, parse_quote, parse_quote_spanned, token,
};

pub(crate) struct Options {
    /// The string that precedes the options, which only a resource has.
    pub(crate) uri: Option<LitStr>,
    pub(crate) calls: Vec<BuilderCall>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let uri: Option<LitStr> = input.parse()?;
        if uri.is_some() && !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        let calls = input.parse_terminated(BuilderCall::parse, Token![,])?.into_iter().collect();
        Ok(Self { uri, calls })
    }
}

/// One option, which is written `name`, `name = value` or `name(values)`.
pub(crate) struct BuilderCall {
    pub(crate) method: Ident,
    pub(crate) arguments: Vec<Expr>,
}

impl Parse for BuilderCall {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let method: Ident = input.parse()?;
        if input.peek(token::Paren) {
            let inside;
            parenthesized!(inside in input);
            let arguments = inside.parse_terminated(Expr::parse, Token![,])?.into_iter().collect();
            return Ok(Self { method, arguments });
        }
        if input.parse::<Option<Token![=]>>()?.is_none() {
            return Ok(Self { method, arguments: vec![parse_quote!(true)] });
        }
        if method == "cache_scope" && input.peek(LitStr) {
            return Ok(Self { method, arguments: vec![cache_scope(&input.parse()?)?] });
        }
        let value: Expr = input.parse()?;
        if method == "cache_ttl_ms" {
            let span = method.span();
            let ttl = parse_quote_spanned!(span=> ::core::time::Duration::from_millis(#value));
            let method = format_ident!("cache_ttl", span = span);
            return Ok(Self { method, arguments: vec![ttl] });
        }
        Ok(Self { method, arguments: vec![value] })
    }
}

fn cache_scope(scope: &LitStr) -> syn::Result<Expr> {
    match scope.value().as_str() {
        "public" => Ok(parse_quote!(::mcpcast::CacheScope::Public)),
        "private" => Ok(parse_quote!(::mcpcast::CacheScope::Private)),
        _ => Err(Error::new(scope.span(), r#"the cache scope is "public" or "private""#)),
    }
}
