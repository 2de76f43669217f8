//! `#[resource]`, `#[tool]` and `#[prompt]` on a free function.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemFn};

use crate::declaration::{self, Kind};
use crate::handler::Callee;

pub(crate) fn expand(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let message = format!(
            "`#[{}]` goes on a function; an `impl` block takes `#[mcpcast::catalog]`",
            kind.attribute()
        );
        let error = Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
        return quote!(#item #error);
    };
    let callee = Callee::function(&mut function.sig);
    let registration =
        register(kind, options, &function, &callee).unwrap_or_else(Error::into_compile_error);
    // The function stays even after an error, so that its callers do not report further errors.
    quote!(#function #registration)
}

/// Returns the item that records, for the server's builder, how to build the declaration.
fn register(
    kind: Kind,
    options: TokenStream,
    function: &ItemFn,
    callee: &Callee,
) -> syn::Result<TokenStream> {
    if let Some(receiver) = function.sig.receiver() {
        let message = "a handler that takes `self` needs `#[mcpcast::catalog]` on its `impl` block";
        return Err(Error::new_spanned(receiver, message));
    }
    let declaration = declaration::build(kind, syn::parse2(options)?, callee, &function.attrs)?;
    let ident = &function.sig.ident;
    Ok(quote! {
        ::mcpcast::__private::inventory::submit! {
            ::mcpcast::__private::Declaration {
                function: || ::core::any::Any::type_id(&#ident),
                build: || ::std::boxed::Box::new(#declaration),
            }
        }
    })
}
