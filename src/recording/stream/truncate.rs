//! Smaller stand-ins for an event that cannot be written whole.

use crate::encoding::arg_list::ArgList;
use crate::encoding::event::Content;
use crate::encoding::marks;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::text::Text;

/// How many characters of a text, how many marks and how many flows a stand-in keeps.
const KEPT: usize = 1000;

/// Gives its second argument a stand-in for its first, and returns what that does.
pub type Way = fn(&Content<'_>, &mut dyn FnMut(&Content<'_>) -> bool) -> bool;

/// Keeps only the start of the category and of the name.
pub fn without_details(whole: &Content<'_>, write: &mut dyn FnMut(&Content<'_>) -> bool) -> bool {
    let [category, name] = [whole.category, whole.name].map(|text| shorten(text.as_str()));
    let args = &[Arg::fixed("annotations", &marks::NO_ROOM)];
    write(&Content { args, ..Content::named(Text::Chosen(&category), Text::Chosen(&name)) })
}

/// Keeps the start of each long text, and as many annotations as fit.
pub fn to_limit(whole: &Content<'_>, write: &mut dyn FnMut(&Content<'_>) -> bool) -> bool {
    let listed = whole.list.into_iter().flat_map(ArgList::iter);
    let listed = listed.map(|(key, value)| Arg::plain(Text::Chosen(key.text), value));
    let (mut kept, mut marks_left) = (ArgList::default(), KEPT);
    for arg in listed.chain(whole.args.iter().copied()) {
        if kept.size() + ArgList::size_of(&arg) <= MAX_EVENT_BYTES / 2 {
            kept.push(arg);
        } else if marks_left > 0 {
            marks_left -= 1;
            kept.push(Arg::new(Text::Chosen(&shorten(arg.key.as_str())), &marks::TOO_LARGE));
        }
    }
    let [category, name] = [whole.category, whole.name].map(|text| shorten(text.as_str()));
    write(&Content {
        list: Some(&kept),
        flows: &whole.flows[..whole.flows.len().min(KEPT)],
        ..Content::named(Text::Chosen(&category), Text::Chosen(&name))
    })
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(KEPT) {
        Some((end, _)) => format!("{} {}", &text[..end], marks::TOO_LARGE),
        None => text.to_owned(),
    }
}
