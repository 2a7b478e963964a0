//! A Tokio server that counts primes, and its clients. It mixes `tracing`, `.traced` and `scope!`.
//!
//! `TRACKEVENT=server.perfetto-trace cargo run --example server --features tracing`
//!
//! Given a number, it serves that many quick requests with one slow one among them. This keeps only
//! the time around that one, in `slow.000001.perfetto-trace`:
//!
//! `TRACKEVENT=slow.perfetto-trace TRACKEVENT_OUTPUT=ring=16M,window=1s+50ms cargo run --example server --features tracing 10000`

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tracing::{info, instrument, warn};
use tracing_subscriber::prelude::*;
use trackevent::{Flow, Recording, Traced, instant, scope};

const CLIENTS: u64 = 3;
const LARGE_LIMIT: u64 = 1_000_000;
const SLOW: Duration = Duration::from_millis(50);

#[tokio::main(worker_threads = 2)]
async fn main() -> io::Result<()> {
    tracing_subscriber::registry().with(trackevent::layer()).init();
    let _recording = Recording::from_env()?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (address, mut tasks) = (listener.local_addr()?, Vec::new());
    if let Some(requests) = std::env::args().nth(1) {
        let load = tokio::spawn(load(address, requests.parse().map_err(io::Error::other)?));
        serve(listener.accept().await?.0).await?;
        return load.await?;
    }
    for number in 1..=CLIENTS {
        tasks.push(tokio::spawn(
            client(address, 10_000 * number).traced(format!("client {number}")),
        ));
    }
    for _ in 0..CLIENTS {
        let (stream, peer) = listener.accept().await?;
        tasks.push(tokio::spawn(serve(stream).traced("connection").arg("port", peer.port())));
    }
    for task in tasks {
        task.await??;
    }
    Ok(())
}

async fn client(address: SocketAddr, limit: u64) -> io::Result<()> {
    let mut stream = TcpStream::connect(address).traced("connect").await?;
    // A flow's id can travel with a request, even to another process.
    let flow = Flow::new();
    instant!(flow: flow, "send");
    stream.write_all([flow.id(), limit].map(u64::to_be_bytes).as_flattened()).await?;
    let primes = stream.read_u64().traced("await reply").await?;
    info!(primes, "answered");
    println!("There are {primes} primes below {limit}.");
    Ok(())
}

async fn load(address: SocketAddr, requests: u64) -> io::Result<()> {
    let mut stream = TcpStream::connect(address).await?;
    for number in 0..requests {
        let limit = if number == requests / 2 { LARGE_LIMIT } else { 100 };
        stream.write_all([number, limit].map(u64::to_be_bytes).as_flattened()).await?;
        stream.read_u64().await?;
    }
    Ok(())
}

async fn serve(mut stream: TcpStream) -> io::Result<()> {
    while let Ok(flow) = stream.read_u64().await {
        let (limit, started) = (stream.read_u64().await?, Instant::now());
        if limit >= LARGE_LIMIT {
            warn!(limit, "a large request");
        }
        respond(&mut stream, Flow::from_id(flow), limit).await?;
        if started.elapsed() > SLOW {
            trackevent::trigger("slow request");
        }
    }
    Ok(())
}

#[instrument(skip(stream, flow))]
async fn respond(stream: &mut TcpStream, flow: Flow, limit: u64) -> io::Result<()> {
    stream.write_u64(count_primes(flow, limit)).await
}

fn count_primes(flow: Flow, limit: u64) -> u64 {
    scope!(flow_end: flow, "count primes");
    (2..limit).filter(|&it| (2..=it.isqrt()).all(|divisor| it % divisor != 0)).count() as u64
}
