//! Follows how far each sequence has come, to know until when an unfinished slice was open.
//!
//! A slice with no end was open for as long as its process was recorded. The end of the whole trace
//! would say too much: in a merged one, other processes may go on long after this one crashed.

use crate::vocabulary::hash::KeyMap;

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The time of its latest event.
    latest: u64,
    /// The process that it described last, scoped to its machine.
    process: Option<u64>,
    has_events_since_loss: bool,
}

#[derive(Default)]
pub struct Sequences {
    /// By key. The entry of the current sequence is out of date.
    all: KeyMap<Progress>,
    /// Packets come in long runs of one sequence, so that one is kept out of the table.
    current_key: u64,
    current: Progress,
}

impl Sequences {
    #[inline(always)]
    fn get(&mut self, key: u64) -> &mut Progress {
        if key != self.current_key {
            self.all.insert(self.current_key, self.current);
            self.current_key = key;
            self.current = self.all.get(&key).copied().unwrap_or_default();
        }
        &mut self.current
    }

    #[inline(always)]
    pub fn note_event(&mut self, key: u64, time: u64) {
        let progress = self.get(key);
        progress.latest = progress.latest.max(time);
        progress.has_events_since_loss = true;
    }

    pub fn note_process(&mut self, key: u64, process: u64) {
        self.get(key).process = Some(process);
    }

    /// Returns whether events came before the loss. The daemon also flags each sequence's first packet.
    pub fn note_loss(&mut self, key: u64) -> bool {
        std::mem::take(&mut self.get(key).has_events_since_loss)
    }

    /// `latest_of_profile` is the time of the last thread state or sample.
    pub fn into_ends(mut self, latest_of_profile: u64) -> Ends {
        self.all.insert(self.current_key, self.current);
        let mut ends = Ends { of_trace: latest_of_profile, ..Ends::default() };
        for progress in self.all.values() {
            ends.of_trace = ends.of_trace.max(progress.latest);
            if let Some(process) = progress.process {
                let end = ends.of_processes.entry(process).or_default();
                *end = progress.latest.max(*end);
            }
        }
        Ends { sequences: self.all, ..ends }
    }
}

/// When the recording of each part of a trace ended.
#[derive(Default)]
pub struct Ends {
    pub of_trace: u64,
    of_processes: KeyMap<u64>,
    sequences: KeyMap<Progress>,
}

impl Ends {
    pub fn of_sequence(&self, key: u64) -> Option<u64> {
        let progress = self.sequences.get(&key)?;
        Some(match progress.process {
            _ if self.of_processes.len() <= 1 => self.of_trace,
            Some(process) => self.of_processes[&process],
            None => progress.latest,
        })
    }
}
