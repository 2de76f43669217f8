use mcpcast::{resource, tool};

#[resource]
fn without_a_uri() -> &'static str {
    ""
}

#[resource("shop://orders/{id")]
fn with_a_bad_template() -> &'static str {
    ""
}

#[resource("shop://hours", cache_scope = "shared")]
fn with_a_bad_cache_scope() -> &'static str {
    ""
}

#[tool("Cancels an order.")]
fn with_an_unnamed_option() {}

fn main() {}
