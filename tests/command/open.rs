//! `trackevent open`.

use crate::profiles::{MS, Profile, RUNNING, SLEEPING};
use crate::support::{Scratch, random_trace, repository, run, turn};
use crate::{command, folder_of, refusal};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

const ADDRESS: &str = "127.0.0.1:9001";
const UI: &str = "http://127.0.0.1:10000";

/// Stops the command even if the test fails, since it holds the port.
struct Serving(Child);

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Also returns the link.
fn serve(scratch: &Scratch) -> (Serving, String) {
    let mut open = command(scratch, &format!("open my#app.trace --no-browser --ui {UI}"));
    let mut serving = Serving(open.stdout(Stdio::piped()).spawn().unwrap());
    let link = BufReader::new(serving.0.stdout.as_mut().unwrap()).lines().next();
    (serving, link.expect("port 9001 must be free").unwrap())
}

fn ask(request: &str, headers: &str) -> Vec<u8> {
    let (mut server, mut response) = (TcpStream::connect(ADDRESS).unwrap(), Vec::new());
    write!(server, "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
    server.read_to_end(&mut response).unwrap();
    response
}

#[test]
fn it_serves_one_file_once_to_the_ui_alone() {
    let (_turn, trace) = (turn(), random_trace(1, 50_000));
    let scratch = folder_of(&[("my#app.trace", &trace), ("other", b"private")]);
    let (mut serving, link) = serve(&scratch);
    assert_eq!(link, format!("{UI}/#!/?url=http://{ADDRESS}/my_app.trace"));
    assert!(refusal(&scratch, "open other --no-browser").contains("cannot listen"));

    let from_ui = format!("Host: {ADDRESS}\r\nOrigin: {UI}");
    for (request, headers) in [
        ("POST /status", &*from_ui),
        ("GET /other", &from_ui),
        ("GET /my_app.trace", &from_ui.replace(UI, "https://site.invalid")),
        ("GET /my_app.trace", "Host: site.invalid:9001"),
    ] {
        assert!(ask(request, headers).starts_with(b"HTTP/1.1 404"), "{request} {headers}");
    }
    let response = ask("GET /my_app.trace", &from_ui);
    let head = String::from_utf8_lossy(response.strip_suffix(&*trace).unwrap());
    assert!(head.contains(&format!("Access-Control-Allow-Origin: {UI}\r\n")), "{head}");
    assert!(serving.0.wait().unwrap().success());
}

#[test]
#[ignore = "needs `chromium` on the PATH"]
fn the_real_ui_loads_the_link() {
    let (_turn, scratch) = (turn(), folder_of(&[("my#app.trace", &random_trace(1, 300))]));
    let (mut serving, link) = serve(&scratch);
    // This fails unless the UI finds a slice of that name.
    let mut screenshot = Command::new(repository().join("tests/perfetto/screenshot"));
    run(screenshot.arg(link).arg(scratch.join("ui.png")).arg("parse"));
    assert!(serving.0.wait().unwrap().success());
}

#[test]
#[ignore = "needs `chromium` on the PATH"]
fn the_real_ui_folds_a_profiles_rows_of_cpus() {
    let mut profile = Profile::new(None);
    profile.state(11, MS, RUNNING);
    profile.state(11, 2 * MS, SLEEPING);
    let trace = [profile.bytes, random_trace(1, 300)].concat();
    let (_turn, scratch) = (turn(), folder_of(&[("my#app.trace", &trace)]));
    let (_serving, link) = serve(&scratch);
    let mut screenshot = Command::new(repository().join("tests/perfetto/screenshot"));
    let groups = run(screenshot.arg(link).arg(scratch.join("ui.png"))).stdout;
    let groups = String::from_utf8(groups).unwrap();
    assert!(groups.starts_with("CPU Scheduling (folded)\n"), "{groups}");
}
