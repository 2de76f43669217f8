use mcpcast::{Resource, Server, tool};

#[tool]
fn greet() -> &'static str {
    "Hello"
}

fn main() {
    let _ = Server::builder("shop", "1.0").tool(42);
    let _ = Server::builder("shop", "1.0").tool(greet());
    let _ = Server::builder("shop", "1.0").tool(Resource::new("shop://open", || async { "yes" }));
}
