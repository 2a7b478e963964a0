//! `#[trackevent::trace]`. It expands to the macros of `trackevent`, which also documents and tests it.

mod block;
mod function;
mod options;

use options::Options;
use proc_macro::TokenStream;
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Error, Item, Result};

#[proc_macro_attribute]
pub fn trace(options: TokenStream, mut item: TokenStream) -> TokenStream {
    expand(options, item.clone()).unwrap_or_else(|error| {
        // With the item still there, its users get no errors of their own.
        item.extend(TokenStream::from(error.into_compile_error()));
        item
    })
}

fn expand(options: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let options: Options = syn::parse(options)?;
    // The compiler has better words for a syntax error, and an editor needs the item as it is typed.
    let (Ok(mut item), false) = (syn::parse(tokens.clone()), options.skips) else {
        return Ok(tokens);
    };
    match &mut item {
        Item::Fn(syn::ItemFn { sig, .. }) if sig.constness.is_some() => {
            return Err(Error::new_spanned(sig.constness, "a `const fn` cannot be traced"));
        }
        Item::Fn(syn::ItemFn { sig, block, .. }) => function::instrument(sig, block, &options),
        Item::Impl(_) | Item::Trait(_) | Item::Mod(syn::ItemMod { content: Some(_), .. }) => {
            options.check_for_block()?;
            block::Functions(&options).visit_item_mut(&mut item);
        }
        _ => {
            let places = "a function with a body, an `impl` block, a trait, or a module in braces";
            return Err(Error::new(
                proc_macro2::Span::call_site(),
                format!("`trace` goes on {places}"),
            ));
        }
    }
    Ok(item.into_token_stream().into())
}
