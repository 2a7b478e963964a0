//! What stands between the attribute's parentheses.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Path, Result, Token};

/// The option with which a traced block passes the attribute on to one of its items.
pub const INHERITED: &str = "__inherited";

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub category: Option<LitStr>,
    /// In the grammar of `scope!`, which parses them.
    pub args: Option<TokenStream>,
    /// The path of `trackevent`, where it has another name.
    pub library: Option<Path>,
    pub skips: bool,
    /// Whether a block has put the attribute here, and not the user.
    pub is_inherited: bool,
    /// Whether the library was built so that it cannot record.
    pub is_compiled_out: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        let text = || input.parse::<Token![=]>().and_then(|_| input.parse::<LitStr>());
        while !input.is_empty() {
            let key = Ident::parse_any(input)?;
            match &*key.to_string() {
                "name" if options.name.is_none() => options.name = Some(text()?),
                "cat" if options.category.is_none() => options.category = Some(text()?),
                "args" if options.args.is_none() => {
                    let args;
                    syn::parenthesized!(args in input);
                    options.args = Some(args.parse()?);
                }
                "crate" if options.library.is_none() => {
                    input.parse::<Token![=]>()?;
                    options.library = Some(input.parse()?);
                }
                "skip" => options.skips = true,
                INHERITED => options.is_inherited = true,
                _ => {
                    let known =
                        r#"`name = ".."`, `cat = ".."`, `args(..)`, `crate = ..` and `skip`"#;
                    let message =
                        format!("`{key}` is unknown or repeated: the options are {known}");
                    return Err(Error::new(key.span(), message));
                }
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    /// Takes the options of the enclosing block where the item has none of its own.
    pub fn inherit(&mut self, of_block: Self) {
        self.category = self.category.take().or(of_block.category);
        self.library = self.library.take().or(of_block.library);
    }

    pub fn check_for_block(&self) -> Result<()> {
        let reason = "`name` and `args` describe one function: put them on that function";
        match (&self.name, &self.args) {
            (Some(name), _) => Err(Error::new_spanned(name, reason)),
            (_, Some(args)) => Err(Error::new_spanned(args, reason)),
            (None, None) => Ok(()),
        }
    }

    /// The path of `trackevent`, as if it were written at `place`.
    pub fn library_at(&self, place: Span) -> TokenStream {
        let Some(path) = &self.library else { return quote_spanned!(place=> ::trackevent) };
        let relocate = |mut token: TokenTree| {
            token.set_span(token.span().located_at(place));
            token
        };
        path.to_token_stream().into_iter().map(relocate).collect()
    }

    /// The path of the module that expansions call into.
    pub fn private(&self) -> TokenStream {
        let library = self.library_at(Span::call_site());
        quote::quote!(#library::__private)
    }
}
