//! Says which row a slice belongs to. Usually that is the row of its name.

use crate::encoding::schema::TrackDescriptor;
use crate::encoding::schema::log_message::Priority;
use crate::read::decode::machines::scoped;
use crate::read::decode::tracks::{Described, Form};
use crate::read::symbols::{Label, Symbol, Symbols};
use crate::vocabulary::hash::{KeyHasher, KeyMap};
use crate::vocabulary::track::{SPAN_LIVES, TASKS};
use prost::Message;
use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::Arc;

/// Bounds the rows that are more than a name, as the table of names bounds the others.
const MAX_GROUPS: usize = 30_000;

/// Whether slices with one name and different categories share a row.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    ByName,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    ByNameAndCategory,
}

/// A slice on a lane that covers all the polls or entries of the same name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Life {
    OfTask,
    OfSpan,
}

impl Life {
    /// What follows the name in the row of its polls or entries.
    pub fn suffix_of_parts(self) -> &'static str {
        match self {
            Self::OfTask => " (poll)",
            Self::OfSpan => " (entered)",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    name: Symbol,
    life: Option<Life>,
    category: Option<Symbol>,
}

type Map<K, V> = HashMap<K, V, BuildHasherDefault<KeyHasher>>;

pub struct Groups {
    grouping: Grouping,
    /// The tracks whose slices are lives.
    lanes: KeyMap<Life>,
    /// The groups that are more than a name have symbols of their own.
    symbols: Map<Group, Symbol>,
    groups: Map<Symbol, Group>,
    /// The names that lives have had.
    lives: Map<Symbol, Life>,
}

impl Groups {
    pub fn new(grouping: Grouping) -> Self {
        Self {
            grouping,
            lanes: KeyMap::default(),
            symbols: Map::default(),
            groups: Map::default(),
            lives: Map::default(),
        }
    }

    #[inline(never)]
    pub fn describe(&mut self, described: Described<'_>) {
        if described.form != Form::Track {
            return;
        }
        let track = TrackDescriptor::decode(described.bytes).unwrap_or_default();
        let life = match (track.name(), track.description()) {
            (TASKS, _) if track.sibling_merge_key_int.is_some() => Life::OfTask,
            (_, SPAN_LIVES) => Life::OfSpan,
            _ => return,
        };
        self.lanes.insert(scoped(described.machine, track.uuid()), life);
    }

    /// The name that all log lines of one level are counted under.
    pub fn log_name(priority: u64) -> Label<'static> {
        Label::Inline(
            match Priority::try_from(priority as i32) {
                Ok(Priority::PrioVerbose) => "(log: TRACE)",
                Ok(Priority::PrioDebug) => "(log: DEBUG)",
                Ok(Priority::PrioInfo) => "(log: INFO)",
                Ok(Priority::PrioWarn) => "(log: WARN)",
                Ok(Priority::PrioError) => "(log: ERROR)",
                Ok(Priority::PrioUnspecified) | Err(_) => "(log)",
            }
            .into(),
        )
    }

    /// What the slices of a track are the lives of, if they are lives.
    #[inline(always)]
    pub fn life_on(&self, track: u64) -> Option<Life> {
        self.lanes.get(&track).copied()
    }

    /// The group of a slice.
    #[inline(always)]
    pub fn of(
        &mut self,
        name: Symbol,
        category: Symbol,
        life: Option<Life>,
        names: &mut Symbols,
    ) -> Symbol {
        let category =
            (self.grouping == Grouping::ByNameAndCategory).then_some(category.or_other());
        match (life, category) {
            (None, None) => name,
            (life, category) => self.symbol(Group { name, life, category }, names),
        }
    }

    #[inline(never)]
    fn symbol(&mut self, group: Group, names: &mut Symbols) -> Symbol {
        if let Some(&known) = self.symbols.get(&group) {
            return known;
        } else if group.name.is_unlisted() || self.symbols.len() == MAX_GROUPS {
            return Symbol(names.key(group.name) as u32);
        }
        let symbol = names.add_apart(names.text(group.name).clone());
        self.symbols.insert(group, symbol);
        self.groups.insert(symbol, group);
        self.lives.extend(group.life.map(|life| (group.name, life)));
        symbol
    }

    fn get(&self, symbol: Symbol) -> Group {
        self.groups.get(&symbol).copied().unwrap_or(Group {
            name: symbol,
            life: None,
            category: None,
        })
    }

    /// The name of the group's slices, and whether they are lives.
    pub fn name_of(&self, group: Symbol) -> (Symbol, bool) {
        (self.get(group).name, self.get(group).life.is_some())
    }

    /// The name of the group's row, and its category if rows have one. A life keeps the plain name.
    pub fn label(
        &self,
        group: Symbol,
        names: &Symbols,
        categories: &Symbols,
    ) -> (Arc<str>, Option<Arc<str>>) {
        let Group { name, life, category } = self.get(group);
        let text = names.text(name);
        let text = match self.lives.get(&name).filter(|_| life.is_none()) {
            Some(life) => format!("{text}{}", life.suffix_of_parts()).into(),
            None => text.clone(),
        };
        (text, category.map(|it| categories.text(it).clone()))
    }
}
