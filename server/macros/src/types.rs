//! What the syntax of a type tells. A macro cannot resolve names, so this goes by spelling.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericArgument, Ident, PathArguments, Type};

/// Whether the last segment of the type's path is one of `names`.
pub(crate) fn is_named(ty: &Type, names: &[&str]) -> bool {
    match ty {
        // A type that came through a `macro_rules!` macro is wrapped in an invisible group.
        Type::Group(group) => is_named(&group.elem, names),
        Type::Path(ty) => {
            ty.path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
        }
        _ => false,
    }
}

/// Returns the `T` of a type that is written `Wrapper<T, ..>`, if `Wrapper` is one of `wrappers`.
pub(crate) fn wrapped_in<'a>(ty: &'a Type, wrappers: &[&str]) -> Option<&'a Type> {
    if is_named(ty, wrappers) { type_arguments(ty).first().copied() } else { None }
}

/// Returns the first reference in `ty` that has no lifetime of its own.
pub(crate) fn find_borrow(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Reference(reference) if reference.lifetime.is_none() => Some(ty),
        _ => type_arguments(ty).into_iter().find_map(find_borrow),
    }
}

/// Whether any identifier or keyword in `ty` satisfies `predicate`.
pub(crate) fn mentions(ty: &Type, predicate: &dyn Fn(&Ident) -> bool) -> bool {
    fn search(tokens: TokenStream, predicate: &dyn Fn(&Ident) -> bool) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(ident) => predicate(&ident),
            TokenTree::Group(group) => search(group.stream(), predicate),
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        })
    }
    search(ty.to_token_stream(), predicate)
}

pub(crate) fn has_impl_trait(ty: &Type) -> bool {
    mentions(ty, &|ident| ident == "impl")
}

fn type_arguments(ty: &Type) -> Vec<&Type> {
    let mut types = Vec::new();
    if let Type::Path(ty) = ty
        && let Some(last) = ty.path.segments.last()
        && let PathArguments::AngleBracketed(arguments) = &last.arguments
    {
        for argument in &arguments.args {
            if let GenericArgument::Type(argument) = argument {
                types.push(argument);
            }
        }
    }
    types
}
