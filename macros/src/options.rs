//! What stands between the attribute's parentheses.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Result, Token};

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub category: Option<LitStr>,
    /// In the grammar of `scope!`, which parses them.
    pub args: Option<TokenStream>,
    pub skips: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        let text = || input.parse::<Token![=]>().and_then(|_| input.parse::<LitStr>());
        while !input.is_empty() {
            let key: Ident = input.parse()?;
            match &*key.to_string() {
                "name" if options.name.is_none() => options.name = Some(text()?),
                "cat" if options.category.is_none() => options.category = Some(text()?),
                "args" if options.args.is_none() => {
                    let args;
                    syn::parenthesized!(args in input);
                    options.args = Some(args.parse()?);
                }
                "skip" => options.skips = true,
                _ => {
                    let known =
                        r#"the options are `name = ".."`, `cat = ".."`, `args(..)` and `skip`"#;
                    return Err(Error::new(
                        key.span(),
                        format!("`{key}` is unknown or repeated: {known}"),
                    ));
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
    pub fn check_for_block(&self) -> Result<()> {
        let reason = "`name` and `args` describe one function: put them on that function";
        match (&self.name, &self.args) {
            (Some(name), _) => Err(Error::new_spanned(name, reason)),
            (_, Some(args)) => Err(Error::new_spanned(args, reason)),
            (None, None) => Ok(()),
        }
    }
}
