//! `#[catalog]` on an `impl` block.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Attribute, Error, Expr, ImplItem, ItemImpl, Meta, Type, parse_quote};

use crate::declaration::{self, Kind};
use crate::handler::{Callee, Handler};
use crate::options::Options;
use crate::types;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let message = "`#[catalog]` goes on the `impl` block that holds the handlers";
        let error = Error::new(Span::call_site(), message).into_compile_error();
        return quote!(#item #error);
    };
    let methods = take_methods(&mut block);

    // The block and the trait's implementation stay even after an error, so that their users do
    // not report further errors.
    let mut errors = Vec::new();
    if !options.is_empty() {
        errors.push(Error::new_spanned(options, "`#[catalog]` takes no options"));
    }
    if let Some((name, _)) = &block.trait_ {
        let message = "`#[catalog]` goes on a type's own `impl` block, not on that of a trait";
        errors.push(Error::new_spanned(name, message));
    }
    let mut additions = Vec::new();
    for method in &methods {
        for marker in &method.markers {
            match add_to_catalog(method, marker, &methods, &block.self_ty) {
                Ok(addition) => additions.push(addition),
                Err(error) => errors.push(error),
            }
        }
    }
    let errors = errors.into_iter().map(Error::into_compile_error);

    let mut generics = block.generics.clone();
    let is_shareable = parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static);
    generics.make_where_clause().predicates.push(is_shareable);
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let self_ty = &block.self_ty;
    quote! {
        #block
        #(#errors)*

        #[automatically_derived]
        impl #impl_generics ::mcpcast::IntoCatalog for #self_ty #where_clause {
            fn into_catalog(self: ::std::sync::Arc<Self>) -> ::mcpcast::Catalog {
                let __catalog = ::mcpcast::Catalog::new();
                #(#additions)*
                __catalog
            }
        }
    }
}

/// A function of the block, whether or not it is a handler.
struct Method {
    callee: Callee,
    markers: Vec<Marker>,
    other_attributes: Vec<Attribute>,
}

/// A `#[resource]`, `#[tool]` or `#[prompt]` attribute.
struct Marker {
    kind: Kind,
    meta: Meta,
}

/// Reads the block's functions, and removes the attributes that this macro handles.
fn take_methods(block: &mut ItemImpl) -> Vec<Method> {
    let mut methods = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        let mut markers = Vec::new();
        for attribute in std::mem::take(&mut function.attrs) {
            match Kind::of_attribute(&attribute) {
                Some(kind) => markers.push(Marker { kind, meta: attribute.meta }),
                None => function.attrs.push(attribute),
            }
        }
        let callee = Callee::method(&mut function.sig, &block.generics);
        methods.push(Method { callee, markers, other_attributes: function.attrs.clone() });
    }
    methods
}

/// Returns the statement that adds one handler to the catalog.
fn add_to_catalog(
    method: &Method,
    marker: &Marker,
    all_methods: &[Method],
    self_ty: &Type,
) -> syn::Result<TokenStream> {
    let mut options: Options = match &marker.meta {
        Meta::Path(_) => syn::parse2(TokenStream::new())?,
        other => other.require_list()?.parse_args()?,
    };
    for call in &mut options.calls {
        for argument in &mut call.arguments {
            if let Some(named) = find_method(argument, all_methods, self_ty) {
                *argument = Expr::Verbatim(Handler::for_option(&named.callee)?.into_expression());
            }
        }
    }
    let attributes = &method.other_attributes;
    let declaration = declaration::build(marker.kind, options, &method.callee, attributes)?;
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let add = quote::format_ident!("{}", marker.kind.attribute());
    Ok(quote! {
        #(#conditions)*
        let __catalog = __catalog.#add(#declaration);
    })
}

/// Returns the method that an option's value names, as `Self::name` or `TheType::name`.
fn find_method<'a>(value: &Expr, methods: &'a [Method], self_ty: &Type) -> Option<&'a Method> {
    let Expr::Path(value) = value else { return None };
    let segments: Vec<_> = value.path.segments.iter().map(|segment| &segment.ident).collect();
    let [owner, name] = segments[..] else { return None };
    if owner != "Self" && !types::is_named(self_ty, &[&owner.to_string()]) {
        return None;
    }
    methods.iter().find(|method| method.callee.signature.ident == *name)
}
