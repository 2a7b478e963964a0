//! The columns that an option can name.

use crate::read::Row;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Column {
    Name,
    Count,
    Total,
    #[value(name = "self")]
    SelfTime,
    Mean,
    P50,
    P99,
    Max,
}

impl Column {
    pub fn of(self, row: &Row) -> u128 {
        match self {
            Self::Name => 0,
            Self::Count => row.count().into(),
            Self::Total => row.total().as_nanos(),
            Self::SelfTime => row.self_time().as_nanos(),
            Self::Mean => row.mean().as_nanos(),
            Self::P50 => row.p50().as_nanos(),
            Self::P99 => row.p99().as_nanos(),
            Self::Max => row.max().as_nanos(),
        }
    }
}
