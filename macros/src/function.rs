//! Adds the tracing to one function.

use crate::options::Options;
use crate::returned_future::ReturnedFuture;
use crate::{inference, parameters};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, Block, Error, Expr, Result, Signature, Stmt};

pub struct Function<'a> {
    pub attributes: &'a mut Vec<Attribute>,
    pub signature: &'a mut Signature,
    pub body: &'a mut Block,
}

impl Function<'_> {
    /// Fails for the kinds of function whose body can take no more code.
    pub fn check(&self) -> Result<()> {
        if let Some(keyword) = self.signature.constness {
            return Err(Error::new_spanned(keyword, "a `const fn` cannot be traced"));
        }
        let is_naked = |attribute: &&Attribute| {
            attribute.path().is_ident("unsafe")
                && attribute.parse_args::<Ident>().is_ok_and(|word| word == "naked")
        };
        match self.attributes.iter().find(is_naked) {
            Some(naked) => Err(Error::new_spanned(naked, "a naked function cannot be traced")),
            None => Ok(()),
        }
    }

    pub fn instrument(self, options: &Options) {
        let calls = Calls { options, place: self.signature.ident.span() };
        if options.is_compiled_out {
            // Annotations give the same errors as in other builds, and leave no variable unused.
            if options.args.is_some() {
                let scope = calls.expand(quote!(@fixed scope "", ""), options.args.as_ref());
                self.body.stmts.insert(0, statement(quote!(if false { let _ = #scope; })));
            }
        } else if self.signature.asyncness.is_some() {
            self.instrument_async(&calls);
        } else if let Some(future) = ReturnedFuture::of(&self.signature.output, self.body) {
            self.instrument_returned(&future, &calls);
        } else {
            let category = match &options.category {
                Some(category) => category.to_token_stream(),
                None => quote!(::core::module_path!()),
            };
            self.body.stmts.insert(0, calls.scope(&category, options.args.as_ref()));
        }
    }

    /// The future stays a local variable, and the task only borrows it. A type around it would count
    /// towards the compiler's limit on nesting. It is declared last, so the tasks inside it end first.
    fn instrument_async(self, calls: &Calls<'_>) {
        let (task, future, make_task) = (local("task"), local("future"), calls.task());
        let take_arguments = parameters::move_into_block(
            self.signature,
            self.body,
            self.attributes,
            calls.options.args.as_ref(),
        );
        let mut body = self.body.clone();
        inference::carry_over(&self.signature.output, &mut body, &calls.options.private());
        self.body.stmts = vec![statement(quote! {
            let mut #task = #make_task;
            let #future = async move { #take_arguments #body };
            let #future = ::core::pin::pin!(#future);
            #task.run(#future).await
        })];
    }

    fn instrument_returned(self, future: &ReturnedFuture, calls: &Calls<'_>) {
        let (task, make_task) = (local("task"), calls.task());
        let does_work_first = !ReturnedFuture::is_all_of(self.body);
        future.wrap(self.body, &task, &calls.options.private());
        if does_work_first {
            let category = calls.task_category("::poll");
            self.body.stmts.insert(0, calls.scope(&category, None));
        }
        self.body.stmts.insert(0, statement(quote!(let #task = #make_task;)));
    }
}

/// Writes the calls to the library's macros.
struct Calls<'a> {
    options: &'a Options,
    /// The function's name. A macro that is called with this span finds that line as its own.
    place: Span,
}

impl Calls<'_> {
    fn scope(&self, category: &TokenStream, args: Option<&TokenStream>) -> Stmt {
        let (guard, name) = (local("scope"), self.name());
        let scope = self.expand(quote!(@fixed scope #category, #name), args);
        statement(quote!(let #guard = #scope;))
    }

    fn task(&self) -> TokenStream {
        let categories = ["", "::poll", "::wake"].map(|suffix| self.task_category(suffix));
        let name = self.name();
        self.expand(quote!(@task [#(#categories),*], #name), self.options.args.as_ref())
    }

    fn task_category(&self, suffix: &str) -> TokenStream {
        let of_life = self.options.category.as_ref().map_or("task".to_owned(), syn::LitStr::value);
        (of_life + suffix).to_token_stream()
    }

    fn name(&self) -> TokenStream {
        let library = self.options.library_at(Span::call_site());
        match &self.options.name {
            Some(name) => name.to_token_stream(),
            None => quote!(#library::__subject!(@short_function)),
        }
    }

    fn expand(&self, call: TokenStream, args: Option<&TokenStream>) -> TokenStream {
        let library = self.options.library_at(self.place);
        quote_spanned!(self.place=> #library::__annotations!({#call} [] #args))
    }
}

/// A variable that the function's own code cannot see, and that none of its constants is named like.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__trackevent_{name}"), Span::mixed_site())
}

fn statement(tokens: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(tokens), None)
}
