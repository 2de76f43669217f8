//! How the builder finds the resource, tool or prompt that an attribute recorded for a function.

use std::any::{Any, TypeId, type_name};

use crate::catalog::{BuildError, Prompt, Resource, Tool};

/// A [`Resource`], [`Tool`] or [`Prompt`], or a function with the matching attribute.
///
/// `Marker` only tells the implementations apart, and the compiler infers it. A function that lacks
/// the attribute compiles, and gives [`BuildError::NotDeclared`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `{T}` nor a function that declares one",
    label = "expected a `{T}` or the name of a function",
    note = "pass the name of a function marked with `#[resource]`, `#[tool]` or `#[prompt]`, \
            without calling it, to the method with the same name as the attribute",
    note = "for a closure, use `{T}::new`; for a struct with a `#[catalog]` block, use `merge`"
)]
pub trait Declares<T, Marker = ()> {
    /// Returns the resource, tool or prompt, to which more options can be added.
    fn declare(self) -> Result<T, BuildError>;
}

macro_rules! impl_declares {
    ($kind:ident, $attribute:literal) => {
        #[diagnostic::do_not_recommend]
        impl Declares<$kind> for $kind {
            fn declare(self) -> Result<Self, BuildError> {
                Ok(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<F: Function<Parameters>, Parameters> Declares<$kind, fn(Parameters)> for F {
            fn declare(self) -> Result<$kind, BuildError> {
                find_declaration::<F, $kind>($attribute)
            }
        }
    };
}
impl_declares!(Resource, "resource");
impl_declares!(Tool, "tool");
impl_declares!(Prompt, "prompt");

/// Any function with up to 32 parameters, whose types are the tuple `Parameters`.
pub trait Function<Parameters>: Copy + 'static {}

macro_rules! impl_function {
    () => {
        impl<F: Fn() -> Output + Copy + 'static, Output> Function<()> for F {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<F, Output, $first, $($rest),*> Function<($first, $($rest),*)> for F
        where
            F: Fn($first, $($rest),*) -> Output + Copy + 'static,
        {
        }
        impl_function!($($rest)*);
    };
}
impl_function!(
    P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12 P13 P14 P15 P16
    P17 P18 P19 P20 P21 P22 P23 P24 P25 P26 P27 P28 P29 P30 P31 P32
);

/// What an attribute macro records about its function.
#[derive(Debug)]
pub struct Declaration {
    /// Returns the id of the function's type, which no other function shares.
    pub function: fn() -> TypeId,
    /// Builds the resource, tool or prompt.
    pub build: fn() -> Box<dyn Any>,
}

inventory::collect!(Declaration);

/// Builds the `T` that an attribute recorded for the function `F`.
fn find_declaration<F: 'static, T: 'static>(attribute: &'static str) -> Result<T, BuildError> {
    for declaration in inventory::iter::<Declaration> {
        if (declaration.function)() == TypeId::of::<F>()
            && let Ok(built) = (declaration.build)().downcast::<T>()
        {
            return Ok(*built);
        }
    }
    Err(BuildError::NotDeclared { function: type_name::<F>(), attribute })
}
