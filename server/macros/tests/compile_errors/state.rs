use axum::extract::State;
use mcpcast::{resource, tool};

#[derive(Clone)]
struct Db;

struct Pool;

#[tool]
async fn with_axums_state(State(_db): State<Db>) {}

#[tool]
async fn with_state_that_is_not_clone(_pool: mcpcast::State<Pool>) {}

#[tool]
async fn with_bare_state(_db: Db) {}

#[resource("shop://orders")]
async fn resource_with_bare_state(_db: Db) -> &'static str {
    "none"
}

fn main() {}
