use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep_until},
};

/// A TCP proxy that fails on command.
#[derive(Debug)]
pub struct Link {
    addr: SocketAddr,
    state: watch::Sender<State>,
    task: JoinHandle<()>,
}

#[derive(Clone, Copy, Debug)]
struct State {
    /// Where new connections go.
    target: SocketAddr,
    mode: Mode,
    /// How many times the link has been cut. A connection closes when this changes.
    cut_count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Open,
    Cut,
    Delayed(Duration),
    Stalled,
    Dropping,
}

impl Link {
    /// Starts a proxy to `target` on a free port.
    pub async fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let addr = listener.local_addr().expect("a bound address");
        let (state, watcher) = watch::channel(State { target, mode: Mode::Open, cut_count: 0 });
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, watcher.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { addr, state, task }
    }

    /// Returns the proxy's address.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Returns the proxy's address as a `redis://` URL.
    pub fn url(&self) -> String {
        format!("redis://{}", self.addr)
    }

    /// Closes every connection, and each new one, until [`restore`](Self::restore).
    pub fn cut(&self) {
        self.state.send_modify(|state| {
            *state = State { mode: Mode::Cut, cut_count: state.cut_count + 1, ..*state }
        });
    }

    /// Makes bytes take this long in each direction.
    pub fn delay(&self, delay: Duration) {
        self.set_mode(Mode::Delayed(delay));
    }

    /// Holds all bytes back until [`restore`](Self::restore), as TCP does across a partition.
    pub fn stall(&self) {
        self.set_mode(Mode::Stalled);
    }

    /// Drops all bytes and closes nothing. A connection that has lost some stays open and silent
    /// for good, as when a firewall has forgotten it.
    pub fn drop_silently(&self) {
        self.set_mode(Mode::Dropping);
    }

    /// Sends new connections to `target` and leaves the open ones alone, as when a name moves.
    pub fn retarget(&self, target: SocketAddr) {
        self.state.send_modify(|state| state.target = target);
    }

    /// Ends the fault.
    pub fn restore(&self) {
        self.set_mode(Mode::Open);
    }

    fn set_mode(&self, mode: Mode) {
        self.state.send_modify(|state| state.mode = mode);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(mut client: TcpStream, mut state: watch::Receiver<State>) -> io::Result<()> {
    let at_start = *state.borrow();
    if at_start.mode == Mode::Cut {
        return Ok(());
    }
    let mut server = TcpStream::connect(at_start.target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let up = copy_one_way(from_client, to_server, state.clone());
    let down = copy_one_way(from_server, to_client, state.clone());
    tokio::select! {
        biased;
        _ = state.wait_for(|state| state.cut_count != at_start.cut_count) => Ok(()),
        ended = up => ended,
        ended = down => ended,
    }
}

/// Bytes that have been read and not yet written.
struct Chunk {
    bytes: Vec<u8>,
    /// When a delayed chunk may be written.
    due: Option<Instant>,
}

/// Copies bytes in one direction. It reads and writes concurrently, so that a delay does not limit
/// throughput.
async fn copy_one_way(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    let (queue, mut chunks) = mpsc::channel(1024);
    let reader_state = state.clone();
    let read = async move {
        let mut buffer = vec![0; 16 << 10];
        let mut silent = false;
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let mode = reader_state.borrow().mode;
            silent |= mode == Mode::Dropping;
            let due =
                if let Mode::Delayed(delay) = mode { Some(Instant::now() + delay) } else { None };
            if !silent && queue.send(Chunk { bytes: buffer[..length].to_vec(), due }).await.is_err()
            {
                break;
            }
        }
        Ok(())
    };
    let write = async {
        while let Some(chunk) = chunks.recv().await {
            if let Some(due) = chunk.due {
                sleep_until(due).await;
            }
            state.wait_for(|state| state.mode != Mode::Stalled).await.map_err(io::Error::other)?;
            to.write_all(&chunk.bytes).await?;
        }
        // The other side does not learn of a close while nothing gets through.
        let passing = |state: &State| !matches!(state.mode, Mode::Stalled | Mode::Dropping);
        state.wait_for(passing).await.map(drop).map_err(io::Error::other)
    };
    tokio::try_join!(read, write).map(drop)
}
