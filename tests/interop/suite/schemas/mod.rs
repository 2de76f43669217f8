//! All that the server says in each revision, checked against that revision's JSON Schema.
//!
//! The schemas come from the conformance suite's package. To use others, name a folder of
//! `REVISION.json` files in `MCP_SCHEMAS`.

mod exchange;
mod recorder;
mod schema;
mod showcase;

use mcpcast::Revision::{self, V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use schema::Schema;

/// Whether this is one of the optional messages that mcpcast never sends or accepts.
fn is_not_offered(kind: &str, revision: Revision) -> bool {
    match kind {
        "server ping" | "server notifications/elicitation/complete" => true,
        // The server sends this to withdraw a request of its own, which it makes only in a session.
        "server notifications/cancelled" => !revision.has_sessions(),
        _ => kind.contains("tasks/"),
    }
}

async fn fits_its_schema(revision: Revision) {
    let (schema, recording) = tokio::join!(Schema::of(revision), exchange::record(revision));
    let violations = schema.violations(&recording);
    assert!(violations.is_empty(), "{}", violations.join("\n\n"));

    let mut missing = schema.methods();
    missing.retain(|kind| !is_not_offered(kind, revision) && !recording.methods.contains(kind));
    assert!(missing.is_empty(), "the exchange leaves out {missing:?}");
}

#[tokio::test]
async fn an_exchange_of_2024_11_05_fits_its_schema() {
    fits_its_schema(V2024_11_05).await;
}

#[tokio::test]
async fn an_exchange_of_2025_03_26_fits_its_schema() {
    fits_its_schema(V2025_03_26).await;
}

#[tokio::test]
async fn an_exchange_of_2025_06_18_fits_its_schema() {
    fits_its_schema(V2025_06_18).await;
}

#[tokio::test]
async fn an_exchange_of_2025_11_25_fits_its_schema() {
    fits_its_schema(V2025_11_25).await;
}

#[tokio::test]
async fn an_exchange_of_2026_07_28_fits_its_schema() {
    fits_its_schema(V2026_07_28).await;
}

/// The negative control. It proves that the check can fail, and that each revision gets its own
/// fields.
#[tokio::test]
async fn each_schema_refuses_the_fields_of_the_next_revision() {
    let steps: [(_, _, &[&str]); _] = [
        (V2024_11_05, V2025_03_26, &["annotations", "completions", "message"]),
        (V2025_03_26, V2025_06_18, &["_meta", "lastModified", "outputSchema", "title"]),
        (V2025_06_18, V2025_11_25, &["icons"]),
        (V2025_11_25, V2026_07_28, &["cacheScope", "resultType", "ttlMs"]),
    ];
    for (older, newer, fields) in steps {
        let (schema, recording) = tokio::join!(Schema::of(older), exchange::record(newer));
        let violations = schema.violations(&recording).concat();
        for field in fields {
            assert!(violations.contains(&format!("'{field}'")), "{older} let `{field}` pass");
        }
    }
}
