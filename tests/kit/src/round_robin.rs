use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use http::{Request, Response, StatusCode, Version, header};
use http_body_util::{BodyExt, Either, Full};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    task::{JoinHandle, JoinSet},
};

type Body = Either<Incoming, Full<Bytes>>;

/// An HTTP proxy that sends each request, even on one connection, to the next node.
///
/// It keeps the `Host` header, streams responses, and disconnects from a node when the client
/// does. A node that refuses the connection is skipped; any other failure is a 502.
#[derive(Debug)]
pub struct RoundRobin {
    addr: SocketAddr,
    balancer: Arc<Balancer>,
    task: JoinHandle<()>,
}

#[derive(Debug)]
struct Balancer {
    nodes: Mutex<Vec<SocketAddr>>,
    requests: AtomicUsize,
    client: Client<HttpConnector, Full<Bytes>>,
}

impl RoundRobin {
    /// Starts a proxy on a free port.
    pub async fn start(nodes: impl IntoIterator<Item = SocketAddr>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let addr = listener.local_addr().expect("a bound address");
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let balancer = Arc::new(Balancer {
            nodes: Mutex::new(nodes.into_iter().collect()),
            requests: AtomicUsize::new(0),
            client: Client::builder(TokioExecutor::new()).build(connector),
        });
        Self { addr, task: tokio::spawn(serve(listener, balancer.clone())), balancer }
    }

    /// Returns the proxy's address.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Returns `http://127.0.0.1:PORT`, with no trailing slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.addr)
    }

    /// Replaces the nodes. Requests under way go on.
    pub fn set_nodes(&self, nodes: impl IntoIterator<Item = SocketAddr>) {
        *self.balancer.nodes.lock() = nodes.into_iter().collect();
    }

    /// Returns how many requests the proxy has received.
    pub fn requests(&self) -> usize {
        self.balancer.requests.load(Ordering::Relaxed)
    }
}

impl Drop for RoundRobin {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(listener: TcpListener, balancer: Arc<Balancer>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let balancer = balancer.clone();
        connections.spawn(async move {
            client.set_nodelay(true)?;
            let service = service_fn(move |request| balancer.clone().forward(request));
            let server = auto::Builder::new(TokioExecutor::new());
            server.serve_connection(TokioIo::new(client), service).await
        });
        while connections.try_join_next().is_some() {}
    }
}

impl Balancer {
    async fn forward(self: Arc<Self>, request: Request<Incoming>) -> hyper::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = Full::new(body.collect().await?.to_bytes());
        // HTTP/2 has the host in the URI, but HTTP/1.1 needs it in a header.
        if let Some(host) = head.uri.authority().and_then(|host| host.as_str().parse().ok()) {
            head.headers.entry(header::HOST).or_insert(host);
        }
        head.version = Version::HTTP_11;
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();

        let nodes = self.nodes.lock().clone();
        let turn = self.requests.fetch_add(1, Ordering::Relaxed);
        let mut reason = String::from("no nodes");
        for offset in 0..nodes.len() {
            let node = nodes[(turn + offset) % nodes.len()];
            head.uri = format!("http://{node}{path}").parse().expect("a path from a valid URI");
            match self.client.request(Request::from_parts(head.clone(), body.clone())).await {
                Ok(response) => return Ok(response.map(Either::Left)),
                Err(error) => {
                    reason = format!("{node}: {error:?}");
                    if !error.is_connect() {
                        break;
                    }
                }
            }
        }
        let mut response = Response::new(Either::Right(reason.into()));
        *response.status_mut() = StatusCode::BAD_GATEWAY;
        Ok(response)
    }
}
