use mcpcast::{prompt, resource, tool};

#[tool]
fn add(a: u32, b: u32) -> u32 {
    a + b
}

#[resource("shop://count")]
fn with_axums_json() -> axum::Json<u32> {
    axum::Json(0)
}

#[prompt]
fn without_a_result() {}

#[tool]
fn trim(text: &str) -> &str {
    text.trim()
}

fn main() {}
