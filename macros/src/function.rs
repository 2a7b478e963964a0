//! Adds the tracing to one function's body. Its signature and its own tokens stay as they are.

use crate::options::Options;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ReturnType, Signature, Stmt, Type, parse_quote};

pub fn instrument(signature: &Signature, body: &mut Block, options: &Options) {
    let name = match &options.name {
        Some(name) => name.to_token_stream(),
        None => quote!(::trackevent::__subject!(@short_function)),
    };
    // A macro that is called with the span of the function's name finds that line as its own.
    let (at_name, args) = (signature.ident.span(), &options.args);
    let code = |tokens: TokenStream| Stmt::Expr(Expr::Verbatim(tokens), None);
    if signature.asyncness.is_none() {
        let category = options
            .category
            .as_ref()
            .map_or(quote!(::core::module_path!()), ToTokens::to_token_stream);
        let scope = quote_spanned!(at_name=> ::trackevent::__annotations!({@fixed scope #category, #name} [] #args));
        let guard = Ident::new("_scope", Span::mixed_site());
        return body.stmts.insert(0, code(quote!(let #guard = #scope;)));
    }
    let categories = match &options.category {
        Some(life) => quote!([#life, ::core::concat!(#life, "::poll")]),
        None => quote!(::trackevent::__private::TaskSite::CATEGORIES),
    };
    let task =
        quote_spanned!(at_name=> ::trackevent::__annotations!({@task #categories, #name} [] #args));
    let mut inner = body.clone();
    inner.stmts.insert(0, code(fix_output(&signature.output)));
    body.stmts =
        vec![code(quote!(::trackevent::__private::run_task(#task, async move #inner).await))];
}

/// An async block has no written type. It takes that of its first `return`, so this one, which never
/// runs, makes `?` and coercions work as they do in the function.
fn fix_output(output: &ReturnType) -> TokenStream {
    let mut output = match output {
        ReturnType::Type(_, output) => (**output).clone(),
        ReturnType::Default => parse_quote!(()),
    };
    Unnameable.visit_type_mut(&mut output);
    let value = Ident::new("output", Span::mixed_site());
    quote! {
        #[allow(unreachable_code)]
        if let ::core::option::Option::<#output>::Some(#value) = ::core::option::Option::None {
            return #value;
        }
    }
}

/// Leaves to inference the types that only a signature may name.
struct Unnameable;

impl VisitMut for Unnameable {
    fn visit_type_mut(&mut self, it: &mut Type) {
        match it {
            Type::ImplTrait(_) | Type::Never(_) => *it = parse_quote!(_),
            _ => visit_mut::visit_type_mut(self, it),
        }
    }
}
