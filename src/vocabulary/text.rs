//! A name, category or key.

/// A string that knows whether it lives for ever. If so, its address identifies it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text<'a> {
    pub(crate) string: &'a str,
    pub(crate) is_static: bool,
}

#[doc(hidden)]
impl<'a> Text<'a> {
    #[inline(always)]
    pub const fn new(string: &'a str) -> Self {
        Self { string, is_static: false }
    }

    #[inline(always)]
    pub const fn fixed(string: &'static str) -> Self {
        Self { string, is_static: true }
    }
}
