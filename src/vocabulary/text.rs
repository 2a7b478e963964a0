//! A name, category or key.

/// A string that knows whether its call site can remember it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Text<'a> {
    /// The same on every call from its site, so the site's template may hold it.
    Fixed(&'static str),
    /// Part of the program, and so not private, but chosen at run time.
    Static(&'a str),
    /// Chosen at run time.
    Chosen(&'a str),
}

impl<'a> Text<'a> {
    #[inline(always)]
    pub(crate) const fn as_str(self) -> &'a str {
        match self {
            Self::Fixed(text) => text,
            Self::Static(text) | Self::Chosen(text) => text,
        }
    }

    #[inline(always)]
    pub(crate) const fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed(_))
    }
}
