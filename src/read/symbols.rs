//! Numbers for names and categories, which hold across sequences.

use crate::vocabulary::hash::KeyHasher;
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
    /// Any text that came after the table was full.
    pub const OTHER: Self = Self(1);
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
}

impl Symbols {
    pub fn unlimited() -> Self {
        Self::limited(u32::MAX as usize - 2, usize::MAX)
    }

    pub fn limited(texts: usize, bytes: usize) -> Self {
        let numbers = HashMap::from_iter([(Arc::default(), Symbol::NONE)]);
        Self {
            texts: vec!["".into(), "(other)".into()],
            numbers,
            texts_left: texts,
            bytes_left: bytes,
        }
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
        &self.texts[symbol.0 as usize]
    }

    #[inline(never)]
    fn find_or_add(&mut self, label: &Label<'_>) -> Symbol {
        if let Some(&known) = self.numbers.get(label.text()) {
            return known;
        }
        let symbol = self.add_apart(label.to_shared());
        if symbol != Symbol::OTHER {
            self.numbers.insert(self.text(symbol).clone(), symbol);
        }
        symbol
    }

    /// A new symbol, even if another has this text. No label finds it.
    pub fn add_apart(&mut self, text: Arc<str>) -> Symbol {
        let left = self.texts_left.checked_sub(1).zip(self.bytes_left.checked_sub(text.len()));
        let Some(left) = left else { return Symbol::OTHER };
        (self.texts_left, self.bytes_left) = left;
        self.texts.push(text);
        Symbol(self.texts.len() as u32 - 1)
    }
}
