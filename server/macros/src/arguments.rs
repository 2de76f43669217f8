//! The struct into which a handler's named arguments, or its URI's variables, are parsed.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Generics, Ident, Type, parse_quote_spanned};

use crate::checks::TypeCheck;
use crate::parameters::Parameter;
use crate::types;

/// The struct has a type parameter for the type of nearly every field. That lets a field use the
/// generics of an `impl` block, and keeps the derives from repeating what a [`TypeCheck`] reports.
pub(crate) struct ArgumentsStruct {
    /// Whether the fields are a URI's variables, which have no schema.
    holds_variables: bool,
    fields: Vec<TokenStream>,
    type_parameters: Vec<Ident>,
    type_arguments: Vec<Type>,
}

impl ArgumentsStruct {
    pub(crate) fn new(holds_variables: bool) -> Self {
        Self {
            holds_variables,
            fields: Vec::new(),
            type_parameters: Vec::new(),
            type_arguments: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// Adds a field for `parameter`, and returns the expression that passes it to the function.
    pub(crate) fn add_field(
        &mut self,
        parameter: &Parameter,
        impl_generics: Option<&Generics>,
        checks: &mut Vec<TypeCheck>,
    ) -> syn::Result<TokenStream> {
        let (Some(ident), Some(name)) = (&parameter.ident, parameter.name()) else {
            let message = "give this argument a plain name, or mark it #[context] if it \
                           implements `FromContext`; axum's extractors do not work here";
            return Err(Error::new_spanned(&parameter.ty, message));
        };
        let local = local();
        let mut value = quote!(#local.#ident);
        let mut owned_type = parameter.ty.clone();
        if let Type::Reference(reference) = &parameter.ty {
            let target = &reference.elem;
            owned_type = parse_quote_spanned!(target.span()=> ::std::boxed::Box<#target>);
            value = quote!(&#value);
        }

        if !self.holds_variables {
            checks.push(TypeCheck::new(innermost(&parameter.ty), &["require_not_from_context"]));
        }
        let field_type = if needs_concrete_type(parameter, impl_generics) {
            quote!(#owned_type)
        } else {
            let requirements: &[_] = if self.holds_variables {
                &["require_deserialize"]
            } else {
                &["require_deserialize", "require_schema"]
            };
            checks.push(TypeCheck::new(&owned_type, requirements));
            let type_parameter = format_ident!("__Field{}", self.fields.len());
            self.type_parameters.push(type_parameter.clone());
            self.type_arguments.push(owned_type);
            quote!(#type_parameter)
        };

        let attributes = &parameter.field_attributes;
        let mut field = quote!(#(#attributes)*);
        if ident.unraw() != name {
            field.extend(quote!(#[serde(rename = #name)]));
        }
        // An exploded variable with no items is absent from the URI.
        if self.holds_variables && parameter.is_of_type(&["Vec"]) {
            field.extend(quote!(#[serde(default)]));
        }
        self.fields.push(quote!(#field #ident: #field_type));
        Ok(value)
    }

    pub(crate) fn definition(&self) -> TokenStream {
        let Self { fields, type_parameters, .. } = self;
        let mut derives = quote!(#[derive(::mcpcast::__private::serde::Deserialize)]);
        if !self.holds_variables {
            derives.extend(quote! {
                #[derive(::mcpcast::__private::schemars::JsonSchema)]
                #[schemars(crate = "::mcpcast::__private::schemars")]
            });
        }
        quote! {
            #derives
            #[serde(crate = "::mcpcast::__private::serde")]
            struct __Arguments<#(#type_parameters),*> { #(#fields),* }
        }
    }

    /// Returns the parameter through which the handler's closure receives the struct.
    pub(crate) fn closure_parameter(&self) -> TokenStream {
        let extractor =
            if self.holds_variables { quote!(::mcpcast::Vars) } else { quote!(::mcpcast::Args) };
        let local = local();
        let type_arguments = &self.type_arguments;
        quote!(#extractor(#local): #extractor<__Arguments<#(#type_arguments),*>>)
    }
}

/// Returns the name of the local variable that holds the struct.
fn local() -> Ident {
    Ident::new("arguments", Span::mixed_site())
}

/// Returns the `T` in `&T`, `Option<T>`, `Vec<T>` and the like.
fn innermost(ty: &Type) -> &Type {
    if let Type::Reference(reference) = ty {
        return innermost(&reference.elem);
    }
    match types::wrapped_in(ty, &["Option", "Vec", "Box", "Arc"]) {
        Some(inner) => innermost(inner),
        None => ty,
    }
}

/// Whether the field must be declared with its own type. An attribute such as
/// `#[serde(default = "..")]` needs that, but the struct cannot name the generics of an `impl`
/// block.
fn needs_concrete_type(parameter: &Parameter, impl_generics: Option<&Generics>) -> bool {
    let is_from_impl_block = |ident: &Ident| {
        ident == "Self"
            || impl_generics.is_some_and(|generics| {
                generics.type_params().any(|generic| generic.ident == *ident)
                    || generics.const_params().any(|generic| generic.ident == *ident)
            })
    };
    let has_derive_attribute =
        parameter.field_attributes.iter().any(|attribute| !attribute.path().is_ident("doc"));
    has_derive_attribute && !types::mentions(&parameter.ty, &is_from_impl_block)
}
