//! Finds the functions of an impl block, a trait or a module.
//!
//! An item there may have a `#[trace]` of its own, under any name, inside `cfg_attr`, or yet to be
//! written by another attribute. The block cannot tell. So an item with any unfamiliar attribute is
//! only given one more, `#[trace(__inherited, ..)]`, which expands last. If the item's own comes
//! first, that removes the inherited one and takes over its options.

use crate::function::Function;
use crate::options::{INHERITED, Options};
use proc_macro2::{Ident, Span};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, ImplItemFn, Item, TraitItemFn, parse_quote};

/// The compiler's attributes that functions commonly have. None of them can stand for `trace`.
const FAMILIAR: &[&str] =
    &["allow", "cfg", "cold", "deny", "doc", "expect", "inline", "must_use", "track_caller"];

pub fn trace_contents(block: &mut Item, options: &Options) {
    visit_mut::visit_item_mut(&mut Contents(options), block);
}

/// Removes the attribute that a traced block has given this item, and returns its options.
pub fn take_inherited_options(item: &mut Item) -> Option<Options> {
    let attributes = attributes_of(item)?;
    let (position, options) = attributes.iter().enumerate().find_map(|(position, attribute)| {
        let options = attribute.parse_args::<Options>().ok()?;
        options.is_inherited.then_some((position, options))
    })?;
    attributes.remove(position);
    Some(options)
}

/// `None` for an item that cannot be traced.
fn attributes_of(item: &mut Item) -> Option<&mut Vec<Attribute>> {
    match item {
        Item::Fn(function) => Some(&mut function.attrs),
        Item::Impl(block) => Some(&mut block.attrs),
        Item::Trait(block) => Some(&mut block.attrs),
        Item::Mod(module) if module.content.is_some() => Some(&mut module.attrs),
        _ => None,
    }
}

struct Contents<'a>(&'a Options);

impl Contents<'_> {
    fn visit_function(&self, function: Function<'_>) {
        if !self.pass_on(function.attributes) && function.check().is_ok() {
            function.instrument(self.0);
        }
    }

    /// Adds the inherited attribute if the item needs it, and returns whether it did.
    fn pass_on(&self, attributes: &mut Vec<Attribute>) -> bool {
        let is_familiar = |it: &Attribute| FAMILIAR.iter().any(|name| it.path().is_ident(name));
        if attributes.iter().all(is_familiar) {
            return false;
        }
        let inherited = Ident::new(INHERITED, Span::call_site());
        let (library, category) = (self.0.library_at(Span::call_site()), self.0.category.iter());
        let path = self.0.library.iter();
        attributes.push(parse_quote! {
            #[#library::trace(#inherited #(, crate = #path)* #(, cat = #category)*)]
        });
        true
    }
}

impl VisitMut for Contents<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Fn(syn::ItemFn { attrs, sig, block, .. }) = item {
            self.visit_function(Function { attributes: attrs, signature: sig, body: block });
        } else if attributes_of(item).is_some_and(|attributes| !self.pass_on(attributes)) {
            visit_mut::visit_item_mut(self, item);
        }
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut ImplItemFn) {
        let ImplItemFn { attrs, sig, block, .. } = method;
        self.visit_function(Function { attributes: attrs, signature: sig, body: block });
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut TraitItemFn) {
        if let TraitItemFn { attrs, sig, default: Some(body), .. } = method {
            self.visit_function(Function { attributes: attrs, signature: sig, body });
        }
    }

    /// The value of a constant is no part of the block's interface, whatever it declares.
    fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
}
