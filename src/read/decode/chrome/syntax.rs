//! Splits JSON into its values, without looking inside them.
//!
//! Tracers print their JSON by hand, and Perfetto takes much that a strict parser refuses: stray
//! commas, `NaN`, raw tabs in strings. Here, as there, an odd value spoils only itself.

use std::borrow::Cow;

/// What may stand between two values. A file that was mapped when its writer crashed ends in zeros.
pub fn is_filler(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b':' | 0)
}

/// Finds where one value ends, in text that may come in pieces.
#[derive(Default)]
pub struct EndFinder {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl EndFinder {
    /// How many bytes of this piece belong to the value, if it ends there.
    pub fn feed(&mut self, piece: &[u8]) -> Option<usize> {
        for (at, &byte) in piece.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' if self.is_in_string && self.depth == 0 => return Some(at + 1),
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth == 0 => return Some(at),
                b'}' | b']' if self.depth == 1 => return Some(at + 1),
                b'}' | b']' => self.depth -= 1,
                _ if self.depth == 0 && is_filler(byte) => return Some(at),
                _ => {}
            }
        }
        None
    }
}

/// The text of one value.
#[derive(Clone, Copy, Default)]
pub struct Value<'a>(pub &'a str);

impl<'a> Value<'a> {
    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    /// The elements of an array, or the keys and values of an object in turn.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        let mut rest = self.0.strip_prefix(['{', '[']).unwrap_or_default();
        std::iter::from_fn(move || {
            rest = &rest[rest.bytes().position(|byte| !is_filler(byte))?..];
            let len = EndFinder::default().feed(rest.as_bytes()).filter(|&len| len > 0)?;
            let part;
            (part, rest) = rest.split_at(len);
            Some(Self(part))
        })
    }

    /// Nothing, unless it is an object.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut parts = if self.is_object() { self.parts() } else { Self::default().parts() };
        std::iter::from_fn(move || Some((parts.next()?.string()?, parts.next()?)))
    }

    pub fn member(self, wanted: &str) -> Option<Self> {
        self.members().filter(|(key, _)| key == wanted).last().map(|(_, value)| value)
    }

    /// A string with a bad escape in it is given as it stands.
    pub fn string(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        let unescaped =
            if inside.contains('\\') { serde_json::from_str(self.0).ok() } else { None };
        Some(unescaped.map_or(Cow::Borrowed(inside), Cow::Owned))
    }

    /// Without its quotes, since numbers are often written as strings.
    pub fn unquoted(self) -> &'a str {
        self.0.trim_matches('"')
    }

    /// Takes microseconds. Up to three decimals are exact at any size, which a float would not be.
    pub fn nanos(self) -> Option<i64> {
        let text = self.unquoted();
        let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
        let is_plain = decimals.len() <= 3
            && whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit());
        if is_plain && let Ok(micros) = whole.parse::<i64>() {
            let digits = decimals.bytes().zip([100, 10, 1]);
            let fraction = digits.map(|(digit, unit)| i64::from(digit - b'0') * unit).sum();
            return micros.checked_mul(1000)?.checked_add(fraction);
        }
        let nanos = (text.parse::<f64>().ok()? * 1000.0).round();
        (nanos.abs() < i64::MAX as f64).then_some(nanos as i64)
    }
}
