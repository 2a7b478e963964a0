//! Makes a task of the future that a function returns, as each method does under `#[async_trait]`.

use crate::inference;
use crate::results::{self, bare_type, last_name};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Block, Expr, GenericArgument, PathArguments, ReturnType, Stmt, Type, TypeParamBound};

/// A return type that a traced future can have too.
pub enum ReturnedFuture {
    /// `impl Future`.
    Opaque,
    /// `Pin<Box<dyn Future>>`, or what seems to be an alias of it.
    Boxed(Box<Type>),
}

impl ReturnedFuture {
    pub fn of(output: &ReturnType, body: &Block) -> Option<Self> {
        let ReturnType::Type(_, output) = output else { return None };
        if let Type::ImplTrait(opaque) = bare_type(output) {
            return is_only_future(&opaque.bounds).then_some(Self::Opaque);
        }
        // A type such as `Self::Future` says nothing, but the code may.
        let mut returns_boxed_block = false;
        results::for_each(&mut body.clone(), &mut |result| {
            returns_boxed_block |= boxed_block(result).is_some();
        });
        let is_boxed = returns_boxed_block || is_boxed_future(output);
        is_boxed.then(|| Self::Boxed(Box::new(inference::nameable(output))))
    }

    /// Whether the body only makes an async block, and so has no time of its own to show.
    pub fn is_all_of(body: &mut Block) -> bool {
        let [Stmt::Expr(only, None)] = &mut body.stmts[..] else { return false };
        matches!(only, Expr::Async(_)) || boxed_block(only).is_some()
    }

    /// Hands the variable `task` to whichever future the body returns.
    pub fn wrap(&self, body: &mut Block, task: &Ident, private: &TokenStream) {
        let wrap_in_place = |future: &mut Expr| {
            *future = Expr::Verbatim(quote!(#private::with_task(#future, #task)));
        };
        results::for_each(body, &mut |result| match (self, boxed_block(result)) {
            (Self::Opaque, _) => wrap_in_place(result),
            (Self::Boxed(_), Some(block)) => wrap_in_place(block),
            (Self::Boxed(boxed), None) => {
                let call = quote!(#private::Returned::<#boxed>::TYPE.with_task(#result, #task));
                *result = Expr::Verbatim(call);
            }
        });
    }
}

/// The block in `Box::pin(async { .. })`, or in `async { .. }.boxed()` of the `futures` crate.
fn boxed_block(expression: &mut Expr) -> Option<&mut Expr> {
    let boxed = match expression {
        Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local" => {
            &mut *call.receiver
        }
        Expr::Call(call) if is_box_pin(&call.func) => call.args.first_mut()?,
        _ => return None,
    };
    matches!(boxed, Expr::Async(_)).then_some(boxed)
}

fn is_box_pin(function: &Expr) -> bool {
    let Expr::Path(function) = function else { return false };
    function.path.segments.iter().rev().take(2).map(|it| &it.ident).eq(["pin", "Box"].iter())
}

fn is_boxed_future(output: &Type) -> bool {
    let only_type_in = |generic: &Type, expected: &str| match split_generic(generic)? {
        (name, types) if name == expected && types.len() == 1 => Some(types[0].clone()),
        _ => None,
    };
    let boxed = only_type_in(output, "Pin").and_then(|pointer| only_type_in(&pointer, "Box"));
    match boxed.as_ref().map(bare_type) {
        Some(Type::TraitObject(object)) => is_only_future(&object.bounds),
        // The aliases of the `futures` crate, which other crates repeat.
        _ => split_generic(output).is_some_and(|(name, _)| name.ends_with("BoxFuture")),
    }
}

/// Whether the bounds name `Future`, and no trait that a traced future might lack.
fn is_only_future<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    let names = bounds.into_iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(it) => Some(last_name(&it.path)),
        _ => None,
    });
    let mut others = names.filter(|name| !matches!(&**name, "Send" | "Sync" | "Unpin"));
    others.next().is_some_and(|name| name == "Future") && others.next().is_none()
}

/// The name of a type such as `Result<A, B>`, and the types between its brackets.
fn split_generic(written: &Type) -> Option<(String, Vec<&Type>)> {
    let Type::Path(syn::TypePath { path, .. }) = bare_type(written) else { return None };
    let PathArguments::AngleBracketed(brackets) = &path.segments.last()?.arguments else {
        return None;
    };
    let types = brackets.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    });
    Some((last_name(path), types.collect()))
}
