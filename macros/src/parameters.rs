//! Moves an async function's arguments into the async block that takes over its body.
//!
//! A function drops its arguments after its variables, and the last one first. Left to itself, a
//! block would take only those that it uses, or only some of their fields, and drop them in the order
//! of their first use. So the block starts by naming each, from the last to the first.
//!
//! An argument can also be bound again with `let`, which drops it before all that were only named.
//! That keeps a second copy in the future, so it is done only from the first parameter that needs it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, FnArg, Pat, PatIdent, PatType, Signature, parse_quote};

/// Returns the statements that the block starts with. `attributes` and `args` are evaluated outside
/// the block, so the parameters that they name keep their patterns.
pub fn move_into_block(
    signature: &mut Signature,
    body: &Block,
    attributes: &[Attribute],
    args: Option<&TokenStream>,
) -> TokenStream {
    let attributes = attributes.iter().filter(|attribute| !attribute.path().is_ident("doc"));
    let outside = Words::of(quote!(#(#attributes)* #args));
    let inside = Words::of(body.to_token_stream());
    let (mut named, mut bound_again) = (Vec::new(), Vec::new());
    for (index, parameter) in signature.inputs.iter_mut().enumerate() {
        let parameter = match parameter {
            FnArg::Receiver(receiver) => {
                let (conditions, name) = (conditions(&receiver.attrs), receiver.self_token);
                named.push(quote!(#(#conditions)* let _ = &#name;));
                continue;
            }
            FnArg::Typed(parameter) => parameter,
        };
        let bindings = Bindings::of(&mut parameter.pat);
        let is_used_outside = bindings.names.iter().any(|name| outside.has(name));
        if bindings.leaves_something && !is_used_outside {
            bound_again.push(move_pattern(parameter, index));
            continue;
        }
        // Only a new binding lets the compiler go on warning of a parameter that is never used.
        let is_unused = |name: &Ident| !inside.has(name) && !outside.has(name);
        if bound_again.is_empty() && !bindings.names.iter().any(is_unused) {
            let conditions = conditions(&parameter.attrs);
            named.extend(bindings.names.iter().map(|name| quote!(#(#conditions)* let _ = &#name;)));
        } else {
            bound_again.push(bind_again(parameter, &outside));
        }
    }
    named.reverse();
    quote!(#(#named)* #(#bound_again)*)
}

/// For a pattern that leaves part of its value unbound. That part is dropped just after the others.
fn move_pattern(parameter: &mut PatType, index: usize) -> TokenStream {
    let whole = Ident::new(&format!("__trackevent_argument{index}"), Span::mixed_site());
    let pattern = std::mem::replace(&mut *parameter.pat, parse_quote!(#whole));
    let attributes = take_attributes(parameter);
    let conditions = conditions(&parameter.attrs);
    quote! {
        #(#conditions)* let mut #whole = #whole;
        #(#attributes)* let #pattern = #whole;
    }
}

/// Binds each of a parameter's variables anew, and moves its `mut` there.
fn bind_again(parameter: &mut PatType, outside: &Words) -> TokenStream {
    struct Rebinder<'a> {
        attributes: Vec<Attribute>,
        outside: &'a Words,
        statements: TokenStream,
    }

    impl VisitMut for Rebinder<'_> {
        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            let Self { attributes, outside, .. } = self;
            let mutability = binding.by_ref.is_none().then(|| binding.mutability.take()).flatten();
            let name = &binding.ident;
            self.statements.extend(quote!(#(#attributes)* let #mutability #name = #name;));
            if outside.has(name) {
                let conditions = conditions(attributes);
                self.statements.extend(quote!(#(#conditions)* let _ = &#name;));
            }
            visit_mut::visit_pat_ident_mut(self, binding);
        }
    }

    let attributes = take_attributes(parameter);
    let mut rebinder = Rebinder { attributes, outside, statements: TokenStream::new() };
    rebinder.visit_pat_mut(&mut parameter.pat);
    rebinder.statements
}

/// Returns the attributes for a parameter's new binding. Those that set lints go there alone.
fn take_attributes(parameter: &mut PatType) -> Vec<Attribute> {
    let is_lint = |attribute: &mut Attribute| {
        ["allow", "expect", "warn", "deny"].iter().any(|level| attribute.path().is_ident(level))
    };
    let lints = Vec::from_iter(parameter.attrs.extract_if(.., is_lint));
    [conditions(&parameter.attrs), lints].concat()
}

/// The `cfg` attributes, which every use of a parameter has to repeat.
fn conditions(attributes: &[Attribute]) -> Vec<Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect()
}

/// The variables of a pattern, in the order of their declaration.
#[derive(Default)]
struct Bindings {
    names: Vec<Ident>,
    /// Whether the variables may own less than the whole value.
    leaves_something: bool,
}

impl Bindings {
    fn of(pattern: &mut Pat) -> Self {
        let mut bindings = Self::default();
        bindings.visit_pat_mut(pattern);
        bindings
    }
}

impl VisitMut for Bindings {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. }) => {
                self.names.push(ident.clone());
            }
            Pat::Ident(binding) => {
                self.names.push(binding.ident.clone());
                self.leaves_something = true;
            }
            Pat::Paren(_) | Pat::Reference(_) | Pat::Tuple(_) => {}
            // Even a struct whose fields are all bound may have a destructor of its own.
            _ => self.leaves_something = true,
        }
        visit_mut::visit_pat_mut(self, pattern);
    }
}

/// The words of some code, with those in its strings, since a format string can name a variable.
struct Words(std::collections::HashSet<String>);

impl Words {
    fn of(code: TokenStream) -> Self {
        let is_between_words = |char: char| !char.is_alphanumeric() && char != '_';
        Self(code.to_string().split(is_between_words).map(str::to_owned).collect())
    }

    fn has(&self, name: &Ident) -> bool {
        self.0.contains(name.to_string().trim_start_matches("r#"))
    }
}
