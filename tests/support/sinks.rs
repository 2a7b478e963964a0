//! A sink that a test can watch, stall and break.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex};

#[derive(Default)]
struct State {
    bytes: Vec<u8>,
    is_stalled: bool,
}

/// Clones share what was written.
#[derive(Clone)]
pub struct TestSink {
    shared: Arc<(Mutex<State>, Condvar)>,
    pub fails_after: usize,
    pub bytes_per_write: usize,
}

impl TestSink {
    pub fn new() -> Self {
        Self { shared: Arc::default(), fails_after: usize::MAX, bytes_per_write: usize::MAX }
    }

    pub fn failing_after(bytes: usize) -> Self {
        Self { fails_after: bytes, ..Self::new() }
    }

    pub fn trickling(bytes_per_write: usize) -> Self {
        Self { bytes_per_write, ..Self::new() }
    }

    pub fn stall(&self, is_stalled: bool) {
        self.shared.0.lock().unwrap().is_stalled = is_stalled;
        self.shared.1.notify_all();
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.shared.0.lock().unwrap().bytes.clone()
    }
}

impl Write for TestSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (state, resumed) = &*self.shared;
        let mut state = resumed.wait_while(state.lock().unwrap(), |it| it.is_stalled).unwrap();
        let room = self.fails_after - state.bytes.len();
        if room == 0 {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "the test sink is full"));
        }
        let taken = bytes.len().min(room).min(self.bytes_per_write);
        state.bytes.extend(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
