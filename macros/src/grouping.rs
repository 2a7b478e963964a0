//! Keeps the precedence of an expression that `macro_rules!` has put into a traced function.
//!
//! In `$sum * 2`, the compiler holds `$sum` together with invisible delimiters. It ignores those that
//! come back from an attribute, so that `1 + 1` there would give 3.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Expr;

/// Replaces invisible delimiters with parentheses, where an operator beside them could split them.
pub fn make_visible(tokens: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let rebuild = |(index, token): (usize, &TokenTree)| {
        let TokenTree::Group(group) = token else { return token.clone() };
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        let inside = make_visible(group.stream());
        if group.delimiter() == Delimiter::None
            && (ends_with_operator(before) || after.first().is_some_and(binds_to_the_left))
            && has_operator(group.stream())
        {
            return Group::new(Delimiter::Parenthesis, inside).into();
        }
        let mut rebuilt = Group::new(group.delimiter(), inside);
        rebuilt.set_span(group.span());
        rebuilt.into()
    };
    tokens.iter().enumerate().map(rebuild).collect()
}

/// Whether the tokens are an expression that does not hold together by itself.
fn has_operator(tokens: TokenStream) -> bool {
    let is_type = syn::parse2::<syn::Type>(tokens.clone()).is_ok();
    let is_loose = |expression: Expr| match expression {
        Expr::Group(inner) => has_operator(quote::ToTokens::into_token_stream(inner.expr)),
        Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_) => true,
        Expr::Reference(_) | Expr::Unary(_) => true,
        _ => false,
    };
    !is_type && syn::parse2(tokens).is_ok_and(is_loose)
}

fn ends_with_operator(tokens: &[TokenTree]) -> bool {
    let punctuation = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => Some(punct.as_char()),
        _ => None,
    };
    let mut from_the_end = tokens.iter().rev();
    let Some(last) = from_the_end.next() else { return false };
    match (from_the_end.next().and_then(punctuation), punctuation(last)) {
        (Some('&'), None) => last.to_string() == "mut",
        (Some('=' | '!' | '<' | '>'), Some('=')) => true,
        (Some('='), Some('>')) | (_, None | Some(',' | ';' | ':' | '=')) => false,
        _ => true,
    }
}

fn binds_to_the_left(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => !matches!(punct.as_char(), ',' | ';' | ':'),
        TokenTree::Ident(word) => word == "as",
        TokenTree::Group(group) => {
            matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket)
        }
        TokenTree::Literal(_) => false,
    }
}
