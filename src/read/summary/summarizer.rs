//! Makes the summary of a recording while it runs.

use super::Summary;
use super::of_trace::Options;
use super::rescue::Rescue;
use super::tally::Tally;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::Decoder;
use crate::read::model::Pass;

/// Adds up the packets of a running recording.
pub struct Summarizer(Pass<Tally>);

impl Summarizer {
    pub fn live() -> Self {
        let mut tally = Tally::new(0, None);
        tally.rescue = Some(Rescue::default());
        Self(Pass::live(tally))
    }

    /// For [`add`](Self::add). Each sequence may have its own.
    pub fn decoder() -> Decoder {
        Pass::<Tally>::decoder()
    }

    #[inline(always)]
    pub fn add(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        self.0.add(decoder, packet)
    }

    pub fn finish(self) -> Summary {
        Summary::of(self.0.finish(), &Options::default())
    }
}
