//! Built with `tokio_unstable`. Nothing here is traced but by Tokio itself and one span.

use std::time::Duration;
use tracing::Instrument;
use tracing_subscriber::prelude::*;

fn spawn<F: Future<Output = ()> + Send + 'static>(name: &str, task: F) -> tokio::task::JoinHandle<()> {
    tokio::task::Builder::new().name(name).spawn(task).unwrap()
}

async fn victim() {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let hog = async {
        sender.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(25));
    };
    // The hog also enters the victim's own span, which is no poll of the victim.
    spawn("hog", hog.in_current_span());
    receiver.instrument(tracing::info_span!("receive")).await.unwrap();
}

fn main() {
    tracing_subscriber::registry().with(trackevent::layer().with_lifetimes().on_demand()).init();
    let _recording = trackevent::Recording::start(std::env::args().nth(1).unwrap()).unwrap();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(1).enable_time().build().unwrap().block_on(async {
        tokio::spawn(tokio::time::sleep(Duration::from_millis(1))).await.unwrap();
        spawn("victim", victim()).await.unwrap();
    });
}
