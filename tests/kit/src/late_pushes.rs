use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{Mutex, mpsc},
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep_until},
};

/// A proxy for Redis that holds published messages back, so that replies overtake them.
#[derive(Debug)]
pub struct LatePushes {
    addr: SocketAddr,
    task: JoinHandle<()>,
}

impl LatePushes {
    /// Starts a proxy to `target` on a free port, which delays each message by `delay`.
    pub async fn to(target: SocketAddr, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let addr = listener.local_addr().expect("a bound address");
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, target, delay));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { addr, task }
    }

    /// Returns the proxy's address as a `redis://` URL.
    pub fn url(&self) -> String {
        format!("redis://{}", self.addr)
    }
}

impl Drop for LatePushes {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(client: TcpStream, target: SocketAddr, delay: Duration) -> io::Result<()> {
    let server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, to_client) = client.into_split();
    let (from_server, mut to_server) = server.into_split();
    tokio::select! {
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
        ended = reorder(BufReader::new(from_server), to_client, delay) => ended,
    }
}

async fn reorder(
    mut from: BufReader<OwnedReadHalf>,
    to: OwnedWriteHalf,
    delay: Duration,
) -> io::Result<()> {
    let to = Mutex::new(to);
    let (queue, mut messages) = mpsc::unbounded_channel();
    let pass_replies = async {
        loop {
            let frame = read_frame(&mut from).await?;
            if frame.starts_with(b">3\r\n$7\r\nmessage") {
                queue.send((Instant::now() + delay, frame)).map_err(io::Error::other)?;
            } else {
                to.lock().await.write_all(&frame).await?;
            }
        }
    };
    let pass_messages = async {
        while let Some((due, frame)) = messages.recv().await {
            sleep_until(due).await;
            to.lock().await.write_all(&frame).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = pass_replies => ended,
        ended = pass_messages => ended,
    }
}

/// Reads the bytes of one RESP3 value, with all that is nested in it.
async fn read_frame(from: &mut BufReader<OwnedReadHalf>) -> io::Result<Vec<u8>> {
    let mut frame = Vec::new();
    let mut values_left = 1;
    while values_left > 0 {
        let mut line = String::new();
        if from.read_line(&mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        frame.extend(line.bytes());
        values_left -= 1;
        let (kind, length) = line.trim_end().split_at(1);
        match (kind, length.parse::<u64>()) {
            ("*" | ">" | "~", Ok(length)) => values_left += length,
            ("%", Ok(length)) => values_left += 2 * length,
            ("$" | "=" | "!", Ok(length)) => {
                (&mut *from).take(length + 2).read_to_end(&mut frame).await?;
            }
            _ => {}
        }
    }
    Ok(frame)
}
