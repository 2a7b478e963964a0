//! Reads every input once, and gathers what the other steps need to know.

use super::input::{Failure, File, Input, PacketSet};
use super::overlap;
use super::recording::{Header, Identity, Piece, Recording};
use crate::encoding::header::{BOOT_ID_KEY, HEADER_CLOCK, TRACE_CLOCK, WALL_CLOCK};
use crate::encoding::marks;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::{ClockSnapshot, TraceAttributes};
use crate::read::decode::Decoded;
use crate::read::decode::clocks::SEQUENCE_CLOCKS;
use crate::read::decode::fields::message;
use crate::read::decode::machines::HOST;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::decode::tracks::{Described, Descriptor, Form, Role};
use crate::vocabulary::hash::{self, KeyMap};
use std::collections::HashMap;

pub fn survey<'a>(inputs: &[&'a dyn Input]) -> Result<Vec<Recording<'a>>, Failure> {
    let mut recordings = group(inputs)?;
    let wants_tracks = recordings.len() > 1;
    for recording in &mut recordings {
        let mut pieces = std::mem::take(&mut recording.pieces);
        let wants_runs = pieces.len() > 1;
        let mut surveyor = Surveyor {
            recording,
            wants_tracks,
            wants_runs,
            identities: KeyMap::default(),
            processes: HashMap::new(),
        };
        pieces.iter_mut().try_for_each(|piece| surveyor.read(piece))?;
        recording.pieces = pieces;
    }
    Ok(recordings)
}

/// The indices of the inputs that belong to each recording.
#[cfg(feature = "cli")]
pub fn files_by_recording(inputs: &[&dyn Input]) -> Result<Vec<Vec<usize>>, Failure> {
    let indices = |it: Recording<'_>| it.pieces.iter().map(|piece| piece.file.index).collect();
    Ok(group(inputs)?.into_iter().map(indices).collect())
}

/// The pieces of one recording share their first packet. They go together, in order of name.
fn group<'a>(inputs: &[&'a dyn Input]) -> Result<Vec<Recording<'a>>, Failure> {
    let file = |(index, &input)| File { input, index, packets: usize::MAX };
    let mut files: Vec<_> = inputs.iter().enumerate().map(file).collect();
    // The length comes first, so that piece 1000000 follows 999999.
    files.sort_by_cached_key(|it| (it.short_name().len(), it.short_name().to_owned()));

    let (mut recordings, mut places) = (Vec::<Recording<'_>>::new(), HashMap::new());
    for file in files {
        let (mut header, mut at) = (None, recordings.len());
        File { packets: 1, ..file }.each_packet(|_, packet| {
            header = packet.snapshot.map(message).transpose()?.and_then(|it| our_header(&it));
            if header.is_some_and(|it| it.started.is_some()) {
                at = *places.entry(packet.bytes.to_vec()).or_insert(at);
            }
            Ok(())
        })?;
        if at == recordings.len() {
            recordings.push(Recording { header, ..Recording::default() });
        }
        recordings[at].pieces.push(Piece {
            file,
            warnings: Vec::new(),
            begins: None,
            runs: KeyMap::default(),
            left_out: PacketSet::default(),
        });
    }
    Ok(recordings)
}

fn our_header(snapshot: &ClockSnapshot) -> Option<Header> {
    match snapshot.clocks.iter().map(|it| it.clock_id()).collect::<Vec<_>>()[..] {
        [TRACE_CLOCK, WALL_CLOCK, HEADER_CLOCK] => {
            Some(Header { started: snapshot.clocks[0].timestamp })
        }
        [TRACE_CLOCK, HEADER_CLOCK] => Some(Header { started: None }),
        _ => None,
    }
}

struct Surveyor<'a, 'b> {
    recording: &'a mut Recording<'b>,
    wants_tracks: bool,
    wants_runs: bool,
    /// Places in the recording's list, by uuid.
    identities: KeyMap<usize>,
    /// The uuid of the latest process, by machine and pid.
    processes: HashMap<(u32, u32), u64>,
}

impl Surveyor<'_, '_> {
    fn read(&mut self, piece: &mut Piece<'_>) -> Result<(), Failure> {
        let (mut decoder, mut count, file) = (Decoder::default(), 0, piece.file);
        let cut = file.each_packet(|number, packet| {
            count += 1;
            if packet.event.is_none() || packet.descriptor.is_some() {
                self.take_declaration(packet)?;
            }
            self.recording.has_other_times |= packet.machine != HOST;
            self.recording.sequences.insert(packet.sequence.into());
            self.take_event(&mut decoder, piece, number, packet)
        })?;
        piece.file.packets = count;
        piece.warnings.extend(cut);
        let clocks = decoder.machines.clocks(HOST);
        let offsets = clocks.offset(TRACE_CLOCK).zip(clocks.offset(WALL_CLOCK));
        self.recording.boot_time = offsets.map(|(boot, wall)| boot.wrapping_sub(wall) as i64);
        Ok(())
    }

    fn take_event(
        &mut self,
        decoder: &mut Decoder,
        piece: &mut Piece<'_>,
        number: usize,
        packet: &Packet<'_>,
    ) -> Decoded<()> {
        let recording = &mut *self.recording;
        let time = match decoder.decode(packet)? {
            Some(event) => {
                // No later pass looks inside annotations, so their damage would be copied unseen.
                let is_carried = event.has_annotations && event.is_marked(marks::CARRIED)?;
                recording.span.add(event.time);
                if self.wants_tracks && event.kind != Kind::Instant {
                    recording.tracks.entry(event.track).or_default().span.add(event.time);
                }
                if is_carried {
                    recording.has_carried_events = true;
                    return Ok(());
                } else if (event.name.text(), event.category.text())
                    == (marks::RECORD_BEGINS, marks::CATEGORY)
                    && piece
                        .runs
                        .iter()
                        .all(|(&id, run)| id == packet.sequence_key() || run.landmark.is_none())
                {
                    piece.begins = Some((number, event.time));
                    piece.runs.clear();
                    return Ok(());
                }
                Some(event.time)
            }
            None => packet.profile.and(decoder.profile_time),
        };
        if let (Some(time), true) = (time, self.wants_runs) {
            overlap::extend(piece.runs.entry(packet.sequence_key()).or_default(), packet, time);
        }
        Ok(())
    }

    fn take_declaration(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        let recording = &mut *self.recording;
        recording.has_profile |= packet.profile.is_some();
        recording.has_other_times |= packet.unread.is_some();
        if let Some(snapshot) = packet.snapshot {
            let is_plain =
                |id| matches!(id, TRACE_CLOCK | WALL_CLOCK) || SEQUENCE_CLOCKS.contains(&id);
            let snapshot: ClockSnapshot = message(snapshot)?;
            recording.has_other_times |= !snapshot.clocks.iter().all(|it| is_plain(it.clock_id()))
                || snapshot.primary_trace_clock == Some(WALL_CLOCK as i32);
        }
        // Another producer's attributes need not be valid text.
        let attributes =
            packet.note_in(trace_packet::TRACE_ATTRIBUTES).filter(|_| packet.machine == HOST);
        if let Some(TraceAttributes { attribute }) = attributes.and_then(|it| message(it).ok()) {
            let id =
                attribute.iter().find(|it| it.key() == BOOT_ID_KEY).and_then(|it| it.long_value);
            recording.boot_id = recording.boot_id.or(id);
        }
        if packet.note_in(trace_packet::PROCESS_TREE).is_some() && recording.tracks.is_empty() {
            recording.command_line = recording.header.map(|_| packet.bytes.to_vec());
        }
        packet.descriptor.filter(|_| self.wants_tracks).map_or(Ok(()), |it| self.describe(it))
    }

    fn describe(&mut self, described: Described<'_>) -> Decoded<()> {
        let track = Descriptor::parse(described)?;
        let (mut parent, name) =
            (track.parent(), track.name.as_deref().unwrap_or_default().as_bytes());
        // A thread or process may have been renamed, so its name is no part of its shape.
        let shape = match track.role {
            Role::Other => hash::text(0, name),
            Role::Counter { multiplier, is_incremental } => {
                hash::text(multiplier.to_bits() ^ u64::from(is_incremental), name)
            }
            Role::Process { pid } => {
                self.processes.insert((track.machine, pid), track.uuid);
                pid.into()
            }
            Role::Thread { pid, tid } => {
                parent = parent.or(self.processes.get(&(track.machine, pid)).copied());
                hash::combine(pid.into(), tid)
            }
        };
        let facts = self.recording.tracks.entry(track.uuid).or_default();
        facts.shape = hash::combine(shape, track.parent().unwrap_or(0));
        facts.parent = parent.unwrap_or(0);

        if track.pid().is_some() && described.form == Form::Track {
            let all = &mut self.recording.identities;
            let at = *self.identities.entry(track.uuid).or_insert(all.len());
            let identity = Identity { bytes: described.bytes.to_vec(), track };
            match all.get_mut(at) {
                None => all.push(identity),
                Some(old) if identity.track.name.is_some() => *old = identity,
                Some(_) => {}
            }
        }
        Ok(())
    }
}
