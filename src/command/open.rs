//! `trackevent open`.

use super::files::Input;
use super::messages::say;
use crate::encoding::schema::field::trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT;
use crate::read::decode::framing::{Frames, Opened};
use crate::read::decode::packet::Packet;
use crate::vocabulary::error::Error;
use anyhow::{Context, Result, anyhow};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use tiny_http::{Header, Method, Request, Response, Server};

/// The only address that the UI's content security policy lets it load from.
const ADDRESS: &str = "127.0.0.1:9001";

/// The end of a link that has the UI fold its rows of CPUs, which stand above the program's threads.
/// It is `[{"id":"dev.perfetto.CollapseTracksByRegex","args":["^CPU Scheduling$"]}]`, encoded.
const FOLD_CPU_ROWS: &str = "&startupCommands=%5B%7B%22id%22%3A%22dev.perfetto.CollapseTracksByRegex%22%2C\
    %22args%22%3A%5B%22%5ECPU%20Scheduling%24%22%5D%7D%5D";
/// A profile's states start with the trace, so only this many packets are searched for one.
const PACKETS_SEARCHED: usize = 100_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace to open
    trace: PathBuf,
    /// Prints the link, and does not start a browser
    #[arg(long)]
    no_browser: bool,
    /// The Perfetto UI to use
    #[arg(long, value_name = "URL", default_value = "https://ui.perfetto.dev")]
    ui: String,
}

pub fn run(Arguments { trace, no_browser, ui }: Arguments) -> Result<()> {
    let origin = origin(&ui).with_context(|| {
        format!("--ui needs a URL that starts with http:// or https://, and not {ui:?}")
    })?;
    let input = Input::new(&trace)?;
    // The UI opens more formats than we do, so only a file that cannot be read is refused.
    let folds_cpu_rows = match input.file().map_err(Error::Read).and_then(Frames::open) {
        Err(error @ Error::Read(_)) => return Err(input.blame(error)),
        Ok(Opened::Trace(packets)) => has_states_of_profile(packets),
        _ => false,
    };
    let server = Server::http(ADDRESS).map_err(|error| {
        anyhow!("cannot listen on {ADDRESS}, which trace_processor or another `open` may be using: {error}")
    })?;

    let name = trace.file_name().unwrap_or_default().to_string_lossy();
    let path = format!(
        "/{}",
        name.replace(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it), "_")
    );
    let slash =
        if ui.ends_with('/') || ui.ends_with(".html") || ui.contains('?') { "" } else { "/" };
    let commands = if folds_cpu_rows { FOLD_CPU_ROWS } else { "" };
    let link = format!("{ui}{slash}#!/?url=http://{ADDRESS}{path}{commands}");
    writeln!(io::stdout(), "{link}")?;
    if !no_browser && let Err(error) = open::that_detached(&link) {
        say(format_args!("warning: cannot start a browser, so open the link yourself: {error}"));
    }
    say("Waiting for the UI to load the trace.");
    while !answer(server.recv()?, &input, &path, &origin)? {}
    Ok(())
}

/// Unlike ftrace's states, a profile's give rows of CPUs that know only the profiled threads.
fn has_states_of_profile(mut packets: Frames<impl Read>) -> bool {
    let is_state = |packet: &mut Packet<'_>| {
        Ok(matches!(packet.profile, Some((GENERIC_KERNEL_TASK_STATE_EVENT, _))))
    };
    let states = std::iter::from_fn(|| packets.next(is_state).ok()?);
    states.take(PACKETS_SEARCHED).any(|is_state| is_state)
}

/// As a browser writes it.
fn origin(url: &str) -> Option<String> {
    let url: http::Uri = url.parse().ok()?;
    let (scheme, host) = (url.scheme_str()?, url.host()?.to_ascii_lowercase());
    match (scheme, url.port_u16()) {
        ("http", None | Some(80)) | ("https", None | Some(443)) => {
            Some(format!("{scheme}://{host}"))
        }
        ("http" | "https", Some(port)) => Some(format!("{scheme}://{host}:{port}")),
        _ => None,
    }
}

/// Returns whether the trace has been delivered.
fn answer(request: Request, input: &Input, path: &str, origin: &str) -> Result<bool> {
    let header = |name: &str, value: &str| {
        Header::from_bytes(name, value).map_err(|()| anyhow!("bad header {name}"))
    };
    let is = |name, allowed: &str| {
        let mut given = request.headers().iter().filter(|it| it.field.equiv(name));
        given.all(|it| it.value == allowed)
    };
    // Another site must not read the trace, even under a name that resolves to this address.
    let is_wanted = request.url() == path && is("Host", ADDRESS) && is("Origin", origin);
    let delivers = is_wanted && *request.method() == Method::Get;
    let response = match request.method() {
        // With a length, the UI can show its progress.
        Method::Get | Method::Head if is_wanted => {
            Response::from_file(input.file()?).with_chunked_threshold(usize::MAX).boxed()
        }
        Method::Options if is_wanted => Response::empty(204)
            .with_header(header("Access-Control-Allow-Private-Network", "true")?)
            .boxed(),
        _ => Response::empty(404).boxed(),
    };
    let response = response
        .with_header(header("Access-Control-Allow-Origin", origin)?)
        .with_header(header("Cache-Control", "no-cache")?);
    Ok(request.respond(response).is_ok() && delivers)
}
