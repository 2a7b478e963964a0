//! Runs the recordings that followers ask for.
//!
//! | Verb | Takes | Answers |
//! |---|---|---|
//! | `start`, `start from the environment`, `start a capture` | The settings in [`request`](super::request) | `recording`, for the other verbs, and a capture's `number` |
//! | `set filter` | `filter` | |
//! | `flush`, `finish with timeout` | | |
//! | `snapshot` | `path` | `yes` if the output is a ring |
//! | `dumps` | | A `dump` for each |
//! | `is connected`, `wait for session` | For the latter, `timeout` | `yes` if so |
//! | `finish` | | The totals |
//! | `free` | | |
//!
//! Any of them may answer with an error instead.

use super::answer::Entries;
use super::request::{refuse_the_rest, take_output, take_request};
use super::unwinding::contained;
use crate::abi::table::Answer;
use crate::abi::types::{Field, Text, slice_at};
use crate::api::environment::{Variables, parse};
use crate::api::{group, shared, start};
use crate::recording::filter::Filter;
use crate::recording::running::Running;
use crate::vocabulary::error::{Error, Result};
use std::ffi::c_void;
use std::sync::Arc;

type Recording = Arc<dyn Running>;

pub unsafe extern "C" fn control(
    recording: *mut c_void,
    verb: Text<'_>,
    fields: *const Field<'_>,
    field_count: usize,
    answer: Answer,
    context: *mut c_void,
) {
    let (mut given, mut out) = (Entries::default(), Entries::default());
    // SAFETY: the follower passes a slice.
    unsafe { slice_at(fields, field_count) }.iter().for_each(|field| given.add(field));
    let (verb, recording) = (verb.lossy().unwrap_or_default(), recording.cast::<Recording>());
    // SAFETY: the follower passes null or what a start has answered, and passes that no more after `free`.
    let result = contained(|| unsafe {
        Some(match recording.as_ref() {
            None => start(&verb, &mut given, &mut out),
            Some(_) if verb == "free" => {
                drop(Box::from_raw(recording));
                Ok(())
            }
            Some(running) => call(&**running, &verb, &mut given, &mut out),
        })
    });
    let panicked =
        || Err(Error::Io(std::io::Error::other("the copy of trackevent that records panicked")));
    if let Err(error) = result.unwrap_or_else(panicked) {
        out.put_error(&error);
    }
    // SAFETY: the follower has passed the two to this call.
    unsafe { out.give(answer, context) };
}

/// # Safety
/// As for [`take_output`].
unsafe fn start(verb: &str, given: &mut Entries, out: &mut Entries) -> Result<()> {
    // This comes first, so that any error frees the follower's writer.
    // SAFETY: the caller vouches for it.
    let output = unsafe { take_output(given) };
    let request = take_request(given)?;
    refuse_the_rest(given)?;
    let recording: Recording = match verb {
        "start" => Arc::new(group::start_own(&request, output)?),
        "start from the environment" => {
            let variables = Variables::read();
            let outputs = parse(&variables)?.outputs;
            shared::start(shared::Asker::Follower, request, outputs, variables)?
        }
        "start a capture" => {
            let (number, capture) = start::capture(output)?;
            out.put("number", number);
            capture
        }
        _ => return Err(unknown(verb)),
    };
    out.put("recording", Box::into_raw(Box::new(recording)).expose_provenance() as u64);
    Ok(())
}

fn call(running: &dyn Running, verb: &str, given: &mut Entries, out: &mut Entries) -> Result<()> {
    match verb {
        "set filter" => {
            running.set_filter(&Filter::parse(&given.take_text("filter").unwrap_or_default())?)
        }
        "flush" => running.flush()?,
        "snapshot" => {
            let written = running.snapshot(&given.take_path("path").unwrap_or_default());
            out.put_flag("yes", written.transpose()?.is_some());
        }
        "dumps" => running.dumps().iter().for_each(|path| out.put_path("dump", path)),
        "is connected" => out.put_flag("yes", running.is_connected()),
        "wait for session" => {
            out.put_flag(
                "yes",
                running.wait_for_session(given.take_time("timeout").unwrap_or_default()),
            );
        }
        "finish" => out.put_totals(&running.finish()?),
        "finish with timeout" => running.finish_with_timeout(),
        _ => return Err(unknown(verb)),
    }
    Ok(())
}

fn unknown(verb: &str) -> Error {
    Error::BadSetting(format!(
        "the copy of trackevent that records in this process is too old to `{verb}`"
    ))
}

#[test]
fn a_setting_from_a_later_version_is_refused_by_its_name() {
    let mut given = Entries::default();
    given.put("ring", 1 << 20);
    given.put("encrypted", 1);
    let fields = given.fields();
    // SAFETY: a start takes no recording, and these settings have no address.
    let answer = Entries::answered(|answer, context| unsafe {
        control(
            std::ptr::null_mut(),
            "start".into(),
            fields.as_ptr(),
            fields.len(),
            answer,
            context,
        )
    });
    let message = answer.checked().err().unwrap().to_string();
    assert!(message.contains("does not know the setting `encrypted`"), "{message}");
}
