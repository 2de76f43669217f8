//! The stores, on real Redis processes.

mod backends;
mod budget;
mod faults;
mod format;
mod key_value;
mod rollback;

use std::time::Duration;

use mcpcast_session::{RedisSessionStore, Session, SessionId, SessionStore};

const MANUAL: &str = include_str!("../../../docs/redis.md");

const HOUR: Duration = Duration::from_secs(3600);

fn store(url: &str) -> RedisSessionStore {
    RedisSessionStore::new(url.parse().unwrap())
}

async fn create(store: &impl SessionStore) -> SessionId {
    let id = SessionId::random();
    store.create(id, &Session::default(), HOUR).await.unwrap();
    id
}

fn key(id: SessionId) -> String {
    format!("mcpcast:session:{id}")
}
