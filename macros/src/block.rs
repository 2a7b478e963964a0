//! Finds the functions of an impl block, a trait or a module.

use crate::function;
use crate::options::Options;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, ImplItemFn, Item, Meta, Signature, TraitItemFn, parse_quote};

pub struct Functions<'a>(pub &'a Options);

impl Functions<'_> {
    fn visit_function(
        &self,
        attributes: &mut [Attribute],
        signature: &Signature,
        body: &mut Block,
    ) {
        if !self.defers_to(attributes) && signature.constness.is_none() {
            function::instrument(signature, body, self.0);
        }
    }

    /// Whether an item has the attribute itself. That is expanded later, and gets our category if it
    /// has none.
    fn defers_to(&self, attributes: &mut [Attribute]) -> bool {
        let Some(own) = attributes.iter_mut().find(|it| is_trace(it)) else { return false };
        let given = own.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
        let lacks_category =
            syn::parse2::<Options>(given.clone()).is_ok_and(|it| it.category.is_none());
        if let (Some(category), true) = (&self.0.category, lacks_category) {
            let path = own.path();
            own.meta = Meta::List(parse_quote!(#path(cat = #category, #given)));
        }
        true
    }
}

fn is_trace(attribute: &Attribute) -> bool {
    let path: Vec<_> = attribute.path().segments.iter().map(|it| it.ident.to_string()).collect();
    path == ["trace"] || path == ["trackevent", "trace"]
}

impl VisitMut for Functions<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        let attributes = match item {
            Item::Fn(it) => return self.visit_function(&mut it.attrs, &it.sig, &mut it.block),
            Item::Impl(it) => &mut it.attrs,
            Item::Trait(it) => &mut it.attrs,
            Item::Mod(it) => &mut it.attrs,
            _ => return,
        };
        if !self.defers_to(attributes) {
            visit_mut::visit_item_mut(self, item);
        }
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut ImplItemFn) {
        self.visit_function(&mut method.attrs, &method.sig, &mut method.block);
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut TraitItemFn) {
        if let Some(body) = &mut method.default {
            self.visit_function(&mut method.attrs, &method.sig, body);
        }
    }
}
