//! Finds the expressions whose value a function returns.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Stmt, Type};

/// Calls `change` with the operand of each `return`, and with the tail of the body. Where one of those
/// is a block, an `if` or a `match`, it gets the tail of each branch instead.
pub fn for_each(body: &mut Block, change: &mut dyn FnMut(&mut Expr)) {
    Returns(change).visit_block_mut(body);
    in_block(body, change);
}

/// Calls `change` with each expression that can give this one its value.
pub fn in_branches(expression: &mut Expr, change: &mut dyn FnMut(&mut Expr)) {
    match expression {
        Expr::Block(block) if block.label.is_none() => in_block(&mut block.block, change),
        Expr::Unsafe(block) => in_block(&mut block.block, change),
        Expr::Group(group) => in_branches(&mut group.expr, change),
        Expr::Paren(group) => in_branches(&mut group.expr, change),
        Expr::If(choice) => {
            in_block(&mut choice.then_branch, change);
            if let Some((_, otherwise)) = &mut choice.else_branch {
                in_branches(otherwise, change);
            }
        }
        Expr::Match(choice) => {
            choice.arms.iter_mut().for_each(|arm| in_branches(&mut arm.body, change));
        }
        _ if has_no_value(expression) => {}
        _ => change(expression),
    }
}

fn in_block(block: &mut Block, change: &mut dyn FnMut(&mut Expr)) {
    let Some(last) = block.stmts.last_mut() else { return };
    // The parser takes a macro with braces for a statement.
    if let Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token: None }) = last {
        let call = syn::ExprMacro { attrs: std::mem::take(attrs), mac: mac.clone() };
        *last = Stmt::Expr(Expr::Macro(call), None);
    }
    if let Stmt::Expr(tail, None) = last {
        in_branches(tail, change);
    }
}

/// Whether the expression is sure to leave in another way. Code around it would be unreachable.
fn has_no_value(expression: &Expr) -> bool {
    match expression {
        Expr::Return(_) => true,
        Expr::Loop(repeated) => {
            let code = quote::ToTokens::to_token_stream(&repeated.body).to_string();
            !code.contains("break")
        }
        Expr::Macro(call) => {
            matches!(
                &*last_name(&call.mac.path),
                "panic" | "todo" | "unimplemented" | "unreachable"
            )
        }
        _ => false,
    }
}

struct Returns<'a>(&'a mut dyn FnMut(&mut Expr));

impl VisitMut for Returns<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        // A `return` in one of these does not leave the function.
        if matches!(expression, Expr::Async(_) | Expr::Closure(_) | Expr::Const(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::Return(syn::ExprReturn { expr: Some(value), .. }) = expression {
            in_branches(value, self.0);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

pub fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// The type without the parentheses or a macro's invisible delimiters around it.
pub fn bare_type(written: &Type) -> &Type {
    match written {
        Type::Group(group) => bare_type(&group.elem),
        Type::Paren(group) => bare_type(&group.elem),
        _ => written,
    }
}
