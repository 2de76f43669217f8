//! The checks that turn a mistake in a signature into an error that names it.
//!
//! Those that need only the syntax are made here. Those that need types become calls into the
//! library's `diagnostics` module, which says how they work.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ReceiverKind, ReturnType, Signature, Type};

use crate::declaration::Kind;
use crate::parameters::BUILT_IN_EXTRACTORS;
use crate::types;

/// Refuses a signature that no handler can have.
pub(crate) fn check_signature(signature: &Signature) -> syn::Result<()> {
    if !signature.generics.params.is_empty() {
        let message = "a handler cannot be generic: name the types, or make it a method of a \
                       generic struct with `#[mcpcast::catalog]`";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    for input in &signature.inputs {
        match input {
            FnArg::Typed(typed) => check_parameter(&typed.ty)?,
            FnArg::Receiver(receiver) => {
                if !matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) {
                    let message = "a handler takes `&self`, since requests run at the same time: \
                                   keep what changes in a `Mutex`";
                    return Err(Error::new_spanned(receiver, message));
                }
            }
        }
    }
    if let ReturnType::Type(_, output) = &signature.output
        && let Some(borrow) = types::find_borrow(output)
    {
        let message = "a handler's result outlives its arguments: return an owned value such as \
                       `String`, or a `&'static` reference";
        return Err(Error::new_spanned(borrow, message));
    }
    Ok(())
}

fn check_parameter(ty: &Type) -> syn::Result<()> {
    let message = match ty {
        _ if types::has_impl_trait(ty) => "a handler cannot be generic: name this type",
        Type::Reference(reference) if types::is_named(&reference.elem, BUILT_IN_EXTRACTORS) => {
            "take this by value, without the `&`"
        }
        Type::Reference(reference) if reference.mutability.is_some() => {
            "a handler cannot take `&mut`: take the value itself"
        }
        Type::Reference(_) => return Ok(()),
        _ if types::find_borrow(ty).is_some() => {
            "only a whole argument can be borrowed: own what is inside, as in `Option<String>`"
        }
        _ => return Ok(()),
    };
    Err(Error::new_spanned(ty, message))
}

/// A type, and the methods of the library's `Check` that it must pass, in order.
pub(crate) struct TypeCheck {
    ty: Type,
    requirements: Vec<&'static str>,
}

impl TypeCheck {
    pub(crate) fn new(ty: &Type, requirements: &[&'static str]) -> Self {
        Self { ty: ty.clone(), requirements: requirements.to_vec() }
    }

    /// Returns the checks of a parameter that the server supplies.
    pub(crate) fn for_extractor(ty: &Type) -> Vec<Self> {
        let mut checks = Vec::new();
        if let Some(arguments) = types::wrapped_in(ty, &["Args"]) {
            checks.push(Self::new(arguments, &["require_deserialize", "require_schema"]));
        } else if let Some(variables) = types::wrapped_in(ty, &["Vars"]) {
            checks.push(Self::new(variables, &["require_deserialize"]));
        }
        let requirement =
            if types::is_named(ty, &["State"]) { "require_state" } else { "require_from_context" };
        checks.push(Self::new(ty, &[requirement]));
        checks
    }

    /// Returns the checks of what a resource, tool or prompt returns.
    pub(crate) fn for_output(signature: &Signature, kind: Kind) -> Vec<Self> {
        let output: Type = match &signature.output {
            ReturnType::Type(_, output) => (**output).clone(),
            ReturnType::Default => syn::parse_quote_spanned!(signature.ident.span()=> ()),
        };
        // These cannot be written as a type argument.
        if types::has_impl_trait(&output) || matches!(output, Type::Never(_)) {
            return Vec::new();
        }
        let mut innermost = &output;
        while let Some(inner) = types::wrapped_in(innermost, &["Result", "Option"]) {
            innermost = inner;
        }
        let mut checks = Vec::new();
        match (kind, types::wrapped_in(innermost, &["Json"])) {
            (Kind::Resource, Some(value)) => checks.push(Self::new(value, &["require_serialize"])),
            (Kind::Tool, Some(value)) => {
                checks.push(Self::new(value, &["require_serialize", "require_schema"]));
            }
            _ => {}
        }
        let requirement = match kind {
            Kind::Resource => "require_contents",
            Kind::Tool => "require_tool_result",
            Kind::Prompt => "require_prompt",
        };
        checks.push(Self::new(&output, &[requirement]));
        checks
    }

    /// Returns an expression that makes `checks` in order, and then has the value of `handler`.
    /// After one check has failed, the compiler skips the rest.
    pub(crate) fn chain(checks: &[Self], handler: &TokenStream) -> TokenStream {
        let mut chain = quote!(::mcpcast::__private::diagnostics::start());
        for check in checks {
            let span = check.ty.span();
            let ty = &check.ty;
            let methods = check
                .requirements
                .iter()
                .map(|requirement| format_ident!("{requirement}", span = span));
            chain.extend(quote_spanned!(span=> .check::<#ty>() #(.#methods())*));
        }
        quote!(#chain.pass(#handler))
    }
}
