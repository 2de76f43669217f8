//! The least of HTTP/1.1 that a load needs: a request is one write of bytes made beforehand.

use std::fmt::Display;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use httparse::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Clone)]
pub struct Request {
    pub method: &'static str,
    pub path: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Request {
    pub fn get(path: &'static str) -> Self {
        Self { method: "GET", path, headers: Vec::new(), body: String::new() }
    }

    pub fn post(path: &'static str, json: impl Display) -> Self {
        let request = Self { method: "POST", body: json.to_string(), ..Self::get(path) };
        request.header("content-type", "application/json")
    }

    pub fn header(mut self, name: &'static str, value: impl Display) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn encode(&self) -> Bytes {
        let Self { method, path, headers, body } = self;
        let mut text = format!("{method} {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n");
        text.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        format!("{text}content-length: {}\r\n\r\n{body}", body.len()).into()
    }
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub session: Option<String>,
    pub body: Bytes,
    /// Absent if the body comes in chunks.
    length: Option<usize>,
}

impl Response {
    pub fn success(self) -> Result<Self> {
        let body = || String::from_utf8_lossy(&self.body);
        ensure!(self.status / 100 == 2, "the answer is {}: {:.300}", self.status, body());
        Ok(self)
    }
}

/// A socket that sends at once, and leaves nothing in `TIME_WAIT` to use up the ports.
pub async fn connect(address: SocketAddr) -> Result<TcpStream> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    socket.set_zero_linger()?;
    Ok(socket)
}

pub struct Connection {
    socket: TcpStream,
    buffer: BytesMut,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        Ok(Self { socket: connect(address).await?, buffer: BytesMut::new() })
    }

    /// Sends a request and reads its whole response.
    pub async fn exchange(&mut self, request: &[u8]) -> Result<Response> {
        let head = self.begin(request).await?;
        self.finish(head).await
    }

    /// Sends a request and reads the head of its response.
    pub async fn begin(&mut self, request: &[u8]) -> Result<Response> {
        self.send(request).await?;
        self.head().await
    }

    pub async fn send(&mut self, request: &[u8]) -> Result<()> {
        Ok(self.socket.write_all(request).await?)
    }

    /// Reads the head of a response.
    pub async fn head(&mut self) -> Result<Response> {
        loop {
            self.fill().await?;
            if let Some((size, head)) = parse_head(&self.buffer)? {
                self.buffer.advance(size);
                return Ok(head);
            }
        }
    }

    /// Reads the body that follows `head`.
    pub async fn finish(&mut self, head: Response) -> Result<Response> {
        if let Some(length) = head.length {
            return Ok(Response { body: self.take(length).await?, ..head });
        }
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(Response { body: body.into(), ..head })
    }

    /// The next piece of a chunked body.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        loop {
            let parsed = httparse::parse_chunk_size(&self.buffer).ok().context("a bad chunk")?;
            if let Status::Complete((start, size)) = parsed {
                let end = start + usize::try_from(size)?;
                let chunk = self.take(end + "\r\n".len()).await?;
                return Ok((size > 0).then(|| chunk.slice(start..end)));
            }
            self.fill().await?;
        }
    }

    async fn take(&mut self, length: usize) -> Result<Bytes> {
        while self.buffer.len() < length {
            self.buffer.reserve(length - self.buffer.len());
            self.fill().await?;
        }
        Ok(self.buffer.split_to(length).freeze())
    }

    async fn fill(&mut self) -> Result<()> {
        self.buffer.reserve(4096);
        ensure!(self.socket.read_buf(&mut self.buffer).await? > 0, "the server hung up");
        Ok(())
    }
}

/// The head at the start of `bytes` and its size, if it is all there.
fn parse_head(bytes: &[u8]) -> Result<Option<(usize, Response)>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut parsed = httparse::Response::new(&mut headers);
    let Status::Complete(size) = parsed.parse(bytes)? else { return Ok(None) };
    let mut head = Response { status: parsed.code.unwrap_or_default(), ..Response::default() };
    for header in parsed.headers {
        if header.name.eq_ignore_ascii_case("content-length") {
            head.length = Some(str::from_utf8(header.value)?.parse()?);
        } else if header.name.eq_ignore_ascii_case("mcp-session-id") {
            head.session = Some(str::from_utf8(header.value)?.to_owned());
        }
    }
    Ok(Some((size, head)))
}
