//! The closure through which the server calls an annotated function or method.

use mcpcast_uri::Template;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Generics, Ident, Signature};

use crate::arguments::ArgumentsStruct;
use crate::checks::{TypeCheck, check_signature};
use crate::declaration::Kind;
use crate::parameters::{BUILT_IN_EXTRACTORS, Parameter};

/// The user's function or method.
pub(crate) struct Callee {
    pub(crate) signature: Signature,
    parameters: Vec<Parameter>,
    /// The generics of its `impl` block, or `None` for a free function.
    impl_generics: Option<Generics>,
}

impl Callee {
    /// Reads a free function, and removes the attributes of its parameters.
    pub(crate) fn function(signature: &mut Signature) -> Self {
        let parameters = Parameter::take_all(signature);
        Self { signature: signature.clone(), parameters, impl_generics: None }
    }

    /// Reads a function of an `impl` block, and removes the attributes of its parameters.
    pub(crate) fn method(signature: &mut Signature, impl_generics: &Generics) -> Self {
        Self { impl_generics: Some(impl_generics.clone()), ..Self::function(signature) }
    }
}

/// The parts of the closure, which are collected one parameter of the callee at a time.
pub(crate) struct Handler<'a> {
    callee: &'a Callee,
    /// The callee's parameters that the client supplies by name.
    arguments: ArgumentsStruct,
    /// The closure's parameters for those that the server supplies through `FromContext`.
    extractors: Vec<TokenStream>,
    /// The expressions that the callee is called with.
    call_arguments: Vec<TokenStream>,
    checks: Vec<TypeCheck>,
}

impl<'a> Handler<'a> {
    fn new(callee: &'a Callee, kind: Option<Kind>) -> syn::Result<Self> {
        check_signature(&callee.signature)?;
        Ok(Self {
            callee,
            arguments: ArgumentsStruct::new(kind == Some(Kind::Resource)),
            extractors: Vec::new(),
            call_arguments: Vec::new(),
            checks: Vec::new(),
        })
    }

    /// A parameter that is named after a variable receives it, and the server supplies the rest.
    pub(crate) fn for_resource(
        callee: &'a Callee,
        template: &Template,
        uri_span: Span,
    ) -> syn::Result<Self> {
        let mut handler = Self::new(callee, Some(Kind::Resource))?;
        let vars_fields = fields_required_of_vars(&callee.parameters, template, uri_span)?;
        for parameter in &callee.parameters {
            let name = parameter.name();
            if template.variables().any(|variable| name.as_deref() == Some(variable)) {
                handler.add_argument(parameter)?;
            } else if parameter.is_of_type(&["Vars"]) {
                handler.add_extractor(parameter, &vars_fields);
            } else {
                handler.add_extractor(parameter, &[]);
            }
        }
        handler.finish(Kind::Resource)
    }

    /// The client supplies every parameter that is not known or marked to come from the server.
    pub(crate) fn for_tool_or_prompt(callee: &'a Callee, kind: Kind) -> syn::Result<Self> {
        let mut handler = Self::new(callee, Some(kind))?;
        for parameter in &callee.parameters {
            if parameter.is_marked_context || parameter.is_of_type(BUILT_IN_EXTRACTORS) {
                handler.add_extractor(parameter, &[]);
            } else {
                handler.add_argument(parameter)?;
            }
        }
        handler.finish(kind)
    }

    /// The server supplies every parameter of a method that an option names, such as a guard.
    pub(crate) fn for_option(callee: &'a Callee) -> syn::Result<Self> {
        let mut handler = Self::new(callee, None)?;
        for parameter in &callee.parameters {
            handler.add_extractor(parameter, &[]);
        }
        Ok(handler)
    }

    fn add_argument(&mut self, parameter: &Parameter) -> syn::Result<()> {
        let generics = self.callee.impl_generics.as_ref();
        let value = self.arguments.add_field(parameter, generics, &mut self.checks)?;
        self.call_arguments.push(value);
        Ok(())
    }

    /// Adds a `FromContext` parameter. If it is a `Vars<T>`, then `T` must have `required_fields`.
    fn add_extractor(&mut self, parameter: &Parameter, required_fields: &[Ident]) {
        let local = format_ident!("extractor{}", self.extractors.len(), span = Span::mixed_site());
        let ty = &parameter.ty;
        self.extractors.push(quote!(#local: #ty));
        self.checks.extend(TypeCheck::for_extractor(ty));
        self.call_arguments.push(match required_fields {
            [] => quote!(#local),
            // Naming each field makes the compiler report a variable that the struct lacks.
            fields => quote!({ #(let _ = &#local.0.#fields;)* #local }),
        });
    }

    fn finish(mut self, kind: Kind) -> syn::Result<Self> {
        let args = self.callee.parameters.iter().find(|parameter| parameter.is_of_type(&["Args"]));
        if let Some(args) = args
            && !self.arguments.is_empty()
        {
            let message = "take either `Args<T>` or named arguments, not both";
            return Err(Error::new_spanned(&args.ty, message));
        }
        self.checks.extend(TypeCheck::for_output(&self.callee.signature, kind));
        Ok(self)
    }

    /// Returns a block whose value is the closure. For a method that takes `&self`, the block
    /// expects `self` to be an `Arc<Self>`.
    pub(crate) fn into_expression(self) -> TokenStream {
        let Self { callee, arguments, mut extractors, mut call_arguments, checks } = self;
        let mut definition = None;
        if !arguments.is_empty() {
            definition = Some(arguments.definition());
            extractors.insert(0, arguments.closure_parameter());
        }

        // The closure owns one clone of the `Arc`, and each future that it returns owns another.
        let mut clone_for_closure = None;
        let mut clone_for_future = None;
        if callee.signature.receiver().is_some() {
            let this = Ident::new("this", Span::mixed_site());
            clone_for_closure = Some(quote!(let #this = ::std::sync::Arc::clone(&self);));
            clone_for_future = Some(quote!(let #this = ::std::sync::Arc::clone(&#this);));
            call_arguments.insert(0, quote!(&*#this));
        }

        let ident = &callee.signature.ident;
        let owner = callee.impl_generics.as_ref().map(|_| quote!(Self::));
        let awaited = callee.signature.asyncness.map(|_| quote!(.await));
        let closure = quote_spanned! {Span::call_site().located_at(ident.span())=>
            move |#(#extractors),*| {
                #clone_for_future
                ::mcpcast::__private::diagnostics::require_send(async move {
                    #owner #ident(#(#call_arguments),*) #awaited
                })
            }
        };
        let checked_closure = TypeCheck::chain(&checks, &closure);
        quote!({
            #[allow(unused_imports)]
            use ::mcpcast::__private::diagnostics::{Fallback as _, RefuseFromContext as _};
            #definition
            #clone_for_closure
            #checked_closure
        })
    }
}

/// Returns the variables that no parameter is named after, which the `T` of a `Vars<T>` must then
/// have as fields. It fails if there is such a variable and no `Vars<T>`.
fn fields_required_of_vars(
    parameters: &[Parameter],
    template: &Template,
    uri_span: Span,
) -> syn::Result<Vec<Ident>> {
    let takes_vars = parameters.iter().any(|parameter| parameter.is_of_type(&["Vars"]));
    let mut fields = Vec::new();
    for variable in template.variables() {
        if parameters.iter().any(|parameter| parameter.name().as_deref() == Some(variable)) {
            continue;
        }
        let can_be_a_field = syn::parse_str::<Ident>(&format!("r#{variable}")).is_ok();
        if !takes_vars || !can_be_a_field {
            let message =
                format!("the variable `{variable}` matches no argument: add one with that name");
            return Err(Error::new(uri_span, message));
        }
        fields.push(Ident::new_raw(variable, uri_span));
    }
    Ok(fields)
}
