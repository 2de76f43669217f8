//! What the tests of several modules share.

use std::net::SocketAddr;
use std::time::Duration;

use mcpcast::{Client, Server};
use serde_json::Value;
use tokio::net::TcpListener;

/// A test fails if a condition has not come true within this time.
pub const DEADLINE: Duration = Duration::from_secs(30);

pub async fn serve(server: &Server) -> SocketAddr {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(axum::serve(socket, server.router()).into_future());
    address
}

pub fn client_of(address: SocketAddr) -> Client {
    Client::new(&format!("http://{address}")).unwrap()
}

pub async fn read_text(client: &Client, uri: &str) -> String {
    client.read(uri).await.unwrap()[0].as_text().unwrap().to_owned()
}

pub async fn call_text(client: &Client, tool: &str, arguments: Value) -> String {
    let result = client.call_tool(tool, arguments).await.unwrap();
    assert!(!result.is_error, "{result:?}");
    result.content[0].as_text().unwrap().to_owned()
}
