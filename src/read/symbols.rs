//! Numbers for names and categories, which hold across sequences.
//!
//! A table may have a limit. A text that finds no room is *unlisted*: its symbol is a hash of the
//! text, which still tells it from others, but cannot be turned back into the text.

use crate::vocabulary::hash::{self, KeyHasher, KeySet};
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

impl Symbol {
    /// No text, or an empty one.
    pub const NONE: Self = Self(0);
    /// Stands for all unlisted texts together.
    pub const OTHER: Self = Self(1);
    const UNLISTED_BIT: u32 = 1 << 31;

    /// The symbol that a text has in any table that has no room for it.
    pub fn unlisted(text: &str) -> Self {
        Self(hash::text(0, text.as_bytes()) as u32 | Self::UNLISTED_BIT)
    }

    #[inline(always)]
    pub fn is_unlisted(self) -> bool {
        self.0 & Self::UNLISTED_BIT != 0
    }

    /// Itself, or [`OTHER`](Self::OTHER) if it is unlisted.
    #[inline(always)]
    pub fn or_other(self) -> Self {
        if self.is_unlisted() { Self::OTHER } else { self }
    }
}

/// An interned string. It remembers its symbol, so a decoder must serve only one table.
pub struct SharedText {
    pub text: Arc<str>,
    symbol: Cell<Option<Symbol>>,
}

impl SharedText {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), symbol: Cell::new(None) }
    }
}

/// An event's name or category.
pub enum Label<'a> {
    None,
    Interned(&'a SharedText),
    Inline(Cow<'a, str>),
}

impl Label<'_> {
    pub fn text(&self) -> &str {
        match self {
            Self::None => "",
            Self::Interned(shared) => &shared.text,
            Self::Inline(text) => text,
        }
    }

    pub fn to_shared(&self) -> Arc<str> {
        match self {
            Self::None => Arc::default(),
            Self::Interned(shared) => shared.text.clone(),
            Self::Inline(text) => Arc::from(&**text),
        }
    }
}

pub struct Symbols {
    texts: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, Symbol, BuildHasherDefault<KeyHasher>>,
    texts_left: usize,
    bytes_left: usize,
    /// If only some texts may be listed, their [unlisted](Symbol::unlisted) symbols.
    admitted: Option<KeySet>,
}

impl Symbols {
    pub fn unlimited() -> Self {
        Self::limited(Symbol::UNLISTED_BIT as usize - 2, usize::MAX)
    }

    pub fn limited(texts: usize, bytes: usize) -> Self {
        let numbers = HashMap::from_iter([(Arc::default(), Symbol::NONE)]);
        Self {
            texts: vec!["".into(), "(other)".into()],
            numbers,
            texts_left: texts,
            bytes_left: bytes,
            admitted: None,
        }
    }

    /// Lists no texts but those whose [unlisted](Symbol::unlisted) symbols are given.
    pub fn admitting(self, admitted: KeySet) -> Self {
        Self { admitted: Some(admitted), ..self }
    }

    #[inline(always)]
    pub fn of(&mut self, label: &Label<'_>) -> Symbol {
        match label {
            Label::None => Symbol::NONE,
            Label::Interned(SharedText { symbol, .. }) => symbol.get().unwrap_or_else(|| {
                let found = self.find_or_add(label);
                symbol.set(Some(found));
                found
            }),
            Label::Inline(_) => self.find_or_add(label),
        }
    }

    pub fn text(&self, symbol: Symbol) -> &Arc<str> {
        &self.texts[symbol.or_other().0 as usize]
    }

    /// How many symbols are listed. Their numbers count from zero.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    /// What stands for the symbol's text in any table and any pass.
    pub fn key(&self, symbol: Symbol) -> u64 {
        if symbol.is_unlisted() { symbol } else { Symbol::unlisted(self.text(symbol)) }.0.into()
    }

    #[inline(never)]
    fn find_or_add(&mut self, label: &Label<'_>) -> Symbol {
        if let Some(&known) = self.numbers.get(label.text()) {
            return known;
        }
        let unlisted = Symbol::unlisted(label.text());
        let is_admitted = self.admitted.as_ref().is_none_or(|it| it.contains(&unlisted.0.into()));
        if !is_admitted || self.texts_left == 0 || self.bytes_left < label.text().len() {
            return unlisted;
        }
        self.texts_left -= 1;
        self.bytes_left -= label.text().len();
        let symbol = self.add_apart(label.to_shared());
        self.numbers.insert(self.text(symbol).clone(), symbol);
        symbol
    }

    /// A new symbol, even if another has this text. No label finds it, and the limits do not apply.
    pub fn add_apart(&mut self, text: Arc<str>) -> Symbol {
        self.texts.push(text);
        Symbol(self.texts.len() as u32 - 1)
    }
}
