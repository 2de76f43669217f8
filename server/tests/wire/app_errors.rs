//! An application's own error types, converted once.

use anyhow::Context as _;
use mcpcast::{Builder, Context, Error, resource, tool};

use crate::support::*;

#[derive(Debug, thiserror::Error)]
enum ShopError {
    #[error("no such order")]
    Missing,
    #[error("order {0} has shipped")]
    Shipped(u32),
    #[error("the password hunter2 was refused")]
    Database,
    #[error(transparent)]
    Mcp(#[from] Error),
}

fn find(id: u32) -> Result<String, ShopError> {
    match id {
        0 => Err(ShopError::Missing),
        1 => Err(ShopError::Shipped(id)),
        2 => Err(ShopError::Database),
        3 => Err(Error::invalid_params("3 is unlucky"))?,
        _ => Ok(format!("order {id}")),
    }
}

#[resource("own://{id}")]
fn own(id: u32) -> Result<String, ShopError> {
    find(id)
}

#[resource("converted://{id}")]
fn converted(id: u32) -> mcpcast::Result<String> {
    Ok(find(id)?)
}

#[resource("anyhow://{id}")]
fn in_anyhow(id: u32) -> anyhow::Result<String> {
    Ok(find(id)?)
}

#[resource("context://{id}")]
fn with_context(id: u32) -> anyhow::Result<String> {
    find(id).context("cannot load the order")
}

#[resource("box://{id}")]
fn in_box(id: u32) -> anyhow::Result<String> {
    Ok(find(id).map_err(Box::new)?)
}

#[resource("arc://{id}")]
fn in_arc(id: u32) -> Result<String, std::sync::Arc<ShopError>> {
    Ok(find(id)?)
}

#[resource("io://{id}")]
fn in_io_error(id: u32) -> std::io::Result<String> {
    find(id).map_err(std::io::Error::other)
}

fn shop() -> Builder {
    let builder =
        bare().resource(own).resource(converted).resource(in_anyhow).resource(with_context);
    let builder = builder.resource(in_box).resource(in_arc).resource(in_io_error);
    builder.map_error(|error: &ShopError| match error {
        ShopError::Missing => Some(Error::not_found()),
        ShopError::Shipped(_) => Some(Error::message(error.to_string())),
        _ => None,
    })
}

#[tokio::test]
async fn an_error_means_the_same_however_the_handler_returns_it() {
    let peer = Node::start(shop()).await.modern();
    for scheme in ["own", "converted", "anyhow", "context", "box", "arc", "io"] {
        let error = async |id| peer.read(&format!("{scheme}://{id}")).await.error().await;
        assert_eq!(error(0).await["data"]["uri"], format!("{scheme}://0"));
        assert_eq!(error(1).await, json!({ "code": -32603, "message": "order 1 has shipped" }));
        assert_eq!(error(2).await, json!({ "code": -32603, "message": "Internal error" }));
        assert_eq!(error(3).await, json!({ "code": -32602, "message": "3 is unlucky" }));
        assert_eq!(peer.text(&format!("{scheme}://4")).await, "order 4");
    }
}

#[tool]
async fn cancel(id: u32, cx: Context) -> anyhow::Result<String> {
    let order = find(id)?;
    cx.roots("roots").await?;
    Ok(order)
}

#[tokio::test]
async fn a_tool_shows_the_model_a_converted_error_and_passes_on_the_librarys_own() {
    let peer = Node::start(shop().tool(cancel)).await.modern();
    let result = peer.call("cancel", json!({ "id": 1 })).await.result().await;
    assert_eq!(
        (&result["isError"], &result["content"][0]["text"]),
        (&json!(true), &json!("order 1 has shipped"))
    );
    let error = peer.incapable().call("cancel", json!({ "id": 4 })).await.error().await;
    assert_eq!(error["code"], -32021);
}

#[tokio::test]
async fn a_conversion_that_panics_gives_an_internal_error() {
    let builder = bare().resource(own).map_error(|_: &ShopError| panic!("hunter2"));
    let error = Node::start(builder).await.modern().read("own://0").await.error().await;
    assert_eq!(error, json!({ "code": -32603, "message": "Internal error" }));
}

#[tokio::test]
async fn an_unavailable_error_gives_its_delay_in_the_header_and_in_its_data() {
    #[resource("busy://{millis}")]
    fn busy(millis: u64) -> mcpcast::Result<String> {
        Err(Error::unavailable_for("Busy", std::time::Duration::from_millis(millis)))
    }
    let peer = Node::start(bare().resource(busy)).await.modern();
    for (uri, seconds) in [("busy://0", 1), ("busy://17000", 17), ("busy://17001", 18)] {
        let mut reply = peer.read(uri).await;
        assert_eq!((reply.status, reply.header("retry-after")), (503, &*seconds.to_string()));
        assert_eq!(reply.message().await["error"]["data"], json!({ "retryAfterSeconds": seconds }));
    }
}
