//! Tells an async block the return type of the function that its code was written for.
//!
//! A block has no written type. Without one, `?` does not know what to convert an error to, a `Box`
//! does not become a `Box<dyn Trait>`, and a closure does not know its parameters.

use crate::results::{self, bare_type, last_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ExprClosure, ParenthesizedGenericArguments, Pat, PathArguments, ReturnType, Stmt,
    TraitBound, Type, TypeParamBound, parse_quote,
};

pub fn carry_over(output: &ReturnType, body: &mut Block, private: &TokenStream) {
    let output = match output {
        ReturnType::Type(_, output) => (**output).clone(),
        ReturnType::Default => parse_quote!(()),
    };
    results::for_each(body, &mut |result| give_closures_their_types(result, &output, private));
    let output = nameable(&output);
    // A block takes the type of its first `return`, even of one that never runs.
    let value = Ident::new("__trackevent_output", Span::mixed_site());
    let first_return = quote! {
        if let ::core::option::Option::<#output>::Some(#value) = ::core::option::Option::None {
            return #value;
        }
    };
    body.stmts.insert(0, Stmt::Expr(Expr::Verbatim(first_return), None));
}

/// Leaves to inference the parts of a type that only a signature may name.
pub fn nameable(written: &Type) -> Type {
    let mut copy = written.clone();
    Unnameable.visit_type_mut(&mut copy);
    copy
}

struct Unnameable;

impl VisitMut for Unnameable {
    fn visit_type_mut(&mut self, written: &mut Type) {
        match bare_type(written) {
            Type::ImplTrait(_) | Type::Never(_) => *written = parse_quote!(_),
            _ => visit_mut::visit_type_mut(self, written),
        }
    }
}

/// Follows `result` and its type down to each closure that is returned as an `impl Fn(..)`, as far as
/// the compiler would.
fn give_closures_their_types(result: &mut Expr, expected: &Type, private: &TokenStream) {
    match (&mut *result, bare_type(expected)) {
        (Expr::Closure(closure), Type::ImplTrait(opaque)) => {
            let Some((bound, parameters)) = opaque.bounds.iter().find_map(as_callable) else {
                return;
            };
            if last_name(&bound.path).starts_with("Async") {
                return annotate_parameters(closure, parameters);
            }
            // A body cannot name the type, but it can name `dyn Fn(..)`, which tells a closure the same.
            let slot = Ident::new("__trackevent_closure", Span::mixed_site());
            *result = parse_quote!({
                let mut #slot = #private::ClosureSlot::EMPTY;
                let _: &dyn #bound = #slot.put(#closure);
                #slot.take()
            });
        }
        (Expr::Tuple(values), Type::Tuple(types)) => {
            for (value, expected) in values.elems.iter_mut().zip(&types.elems) {
                results::in_branches(value, &mut |it| {
                    give_closures_their_types(it, expected, private)
                });
            }
        }
        _ => {}
    }
}

/// A bound such as `FnMut(u8)`, with its parameters.
fn as_callable(bound: &TypeParamBound) -> Option<(&TraitBound, &ParenthesizedGenericArguments)> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        PathArguments::Parenthesized(parameters) => Some((bound, parameters)),
        _ => None,
    }
}

/// For an async closure, since there is no `dyn AsyncFn`.
fn annotate_parameters(closure: &mut ExprClosure, parameters: &ParenthesizedGenericArguments) {
    for (pattern, expected) in closure.inputs.iter_mut().zip(&parameters.inputs) {
        if !matches!(pattern, Pat::Type(_)) {
            *pattern = Pat::Type(parse_quote!(#pattern: #expected));
        }
    }
}
