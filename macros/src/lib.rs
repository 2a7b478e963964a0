//! `#[trackevent::trace]`. It expands to the macros of `trackevent`, which also documents and tests it.
//!
//! The attribute must not change what a program does, nor whether it compiles. [`block`] finds the
//! functions of an impl block, a trait or a module. [`function`] tells the three kinds of function
//! apart: a plain one, an async one, and one that returns a future.
//!
//! Only an async function needs much care, because its body has to move into an async block before
//! its polls can be seen. [`parameters`] keeps the order in which its arguments are dropped, and
//! [`inference`] tells the block what the signature told the function.

mod block;
mod function;
mod grouping;
mod inference;
mod options;
mod parameters;
mod results;
mod returned_future;

use options::Options;
use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{Error, Item, Result};

#[proc_macro_attribute]
pub fn trace(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_or_report(options, item, false)
}

/// What `trackevent` exports as `trace` in a build that cannot record.
#[proc_macro_attribute]
pub fn trace_compiled_out(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_or_report(options, item, true)
}

fn expand_or_report(
    options: TokenStream,
    mut item: TokenStream,
    is_compiled_out: bool,
) -> TokenStream {
    let expanded = syn::parse(options)
        .and_then(|options| expand(Options { is_compiled_out, ..options }, item.clone()));
    expanded.unwrap_or_else(|error| {
        // With the item still there, its users get no errors of their own.
        item.extend(TokenStream::from(error.into_compile_error()));
        item
    })
}

fn expand(mut options: Options, tokens: TokenStream) -> Result<TokenStream> {
    // The compiler has better words for a syntax error, and an editor needs the item as it is typed.
    let Ok(mut item) = syn::parse2::<Item>(grouping::make_visible(tokens.clone().into())) else {
        return Ok(tokens);
    };
    let as_written = item.to_token_stream().to_string();
    if let Some(of_block) = block::take_inherited_options(&mut item) {
        options.inherit(of_block);
    }
    if !options.skips {
        trace_item(&mut item, &options)?;
    }
    let traced = item.into_token_stream();
    Ok(if traced.to_string() == as_written { tokens } else { traced.into() })
}

fn trace_item(item: &mut Item, options: &Options) -> Result<()> {
    match item {
        Item::Fn(syn::ItemFn { attrs, sig, block, .. }) => {
            let function = function::Function { attributes: attrs, signature: sig, body: block };
            match function.check() {
                Ok(()) => function.instrument(options),
                Err(_) if options.is_inherited => {}
                Err(error) => return Err(error),
            }
        }
        Item::Impl(_) | Item::Trait(_) | Item::Mod(syn::ItemMod { content: Some(_), .. }) => {
            options.check_for_block()?;
            block::trace_contents(item, options);
        }
        // Another attribute has made something else of a block's function.
        _ if options.is_inherited => {}
        _ => {
            let places = "a function with a body, an `impl` block, a trait, or a module in braces";
            let message = format!("`trace` goes on {places}");
            return Err(Error::new(proc_macro2::Span::call_site(), message));
        }
    }
    Ok(())
}
